"""The weights format, and the shipped weights."""
