"""Point and sparse operators: one interface, and a package of kernels for each back end."""
