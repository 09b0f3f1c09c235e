"""Labelled rooms: the sample format, the simulator and data set readers."""
