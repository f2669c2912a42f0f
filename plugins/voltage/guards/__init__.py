"""The guards of a distributed generator."""
