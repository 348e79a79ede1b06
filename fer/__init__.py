"""Facial expression and micro-expression recognition."""
