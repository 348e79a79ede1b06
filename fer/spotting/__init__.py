"""Brief facial movements in long video."""
