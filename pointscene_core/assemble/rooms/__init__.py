"""Rooms, their kinds, and the openings between them."""
