"""Object boxes, walls, rooms and meshes from indoor point clouds."""
