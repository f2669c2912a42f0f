"""Wake steering from a table of offsets by wind."""
