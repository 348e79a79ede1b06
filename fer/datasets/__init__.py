"""A corpus on disk to a table of samples."""
