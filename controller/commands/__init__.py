"""The command line, and a module for each command."""
