"""Boxes, wall quads and their overlap."""
