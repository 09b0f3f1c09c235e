"""Questions that a robot asks of a scene."""
