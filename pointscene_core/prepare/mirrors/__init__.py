"""Mirrors. A range sensor sees a hole in the wall, and behind it a ghost of the room that it stands in.

A doorway also shows a room, and floors and side walls run on through both. So a hole is a mirror only if the things
behind it that would not fit a plane elsewhere are, nearly all, the images of things before it.
"""
