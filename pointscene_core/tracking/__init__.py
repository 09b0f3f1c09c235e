"""What a stream keeps from one cloud to the next."""
