"""Wakegrid's measurements. Run them with `python -m benchmarks [NAME...]`."""
