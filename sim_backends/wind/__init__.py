"""Wind farms: FLORIS, and a compiled form of its default wake model."""
