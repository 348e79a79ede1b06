"""Decode, find, align, register, resample and cache. No torch."""
