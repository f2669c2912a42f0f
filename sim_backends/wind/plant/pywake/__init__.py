"""A wind farm in DTU's PyWake. Only `plant` and `options` can be imported without it."""
