"""One function per command, wiring the layers below. This is the Python API."""
