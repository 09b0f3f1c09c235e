"""Scene files and pictures."""
