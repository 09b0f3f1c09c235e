"""One list of objects from all networks and tiles."""
