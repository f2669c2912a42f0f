"""A network and its power flow, as both a controller and a plant may know them."""
