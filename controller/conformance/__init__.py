"""One call per protocol, to check a plugin."""
