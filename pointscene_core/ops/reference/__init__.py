"""Plain PyTorch on any device: the oracle for the other back ends, and what a GPU without Triton runs."""
