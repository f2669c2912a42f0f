"""The guards of a turbine."""
