"""From the networks' detections to one consistent scene."""
