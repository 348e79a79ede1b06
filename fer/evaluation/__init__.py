"""Splits, the one fold loop, metrics and statistics."""
