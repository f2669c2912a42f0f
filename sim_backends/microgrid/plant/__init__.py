"""The `microgrid` plant: the true loads, sunshine and trips."""
