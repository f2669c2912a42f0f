"""The toggle test, which measures what steering gains."""
