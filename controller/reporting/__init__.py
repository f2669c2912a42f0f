"""What a run shows: results as data, and the page drawn from them."""
