"""Your own labelled clouds."""
