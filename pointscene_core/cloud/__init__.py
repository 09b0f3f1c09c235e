"""From a file or message to level, evenly thinned surface points."""
