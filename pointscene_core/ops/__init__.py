"""Point and sparse operators: one interface, several back ends."""
