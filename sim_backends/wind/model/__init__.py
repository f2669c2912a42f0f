"""A farm and its wakes, as both a controller and a plant may know them."""
