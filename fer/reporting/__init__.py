"""Predictions to tables and pictures."""
