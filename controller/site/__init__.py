"""From a site file to its built parts, and what makes two sites the same."""
