"""Readers for the files that users bring: YAML documents and tables."""
