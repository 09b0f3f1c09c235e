"""From a few corrected rooms to better weights."""
