"""A scene as a world for a physics simulator."""
