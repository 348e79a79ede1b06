"""The rows of `scripts/benchmark.py`, by topic."""
