"""The shared types, their file formats and errors."""
