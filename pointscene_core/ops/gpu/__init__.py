"""Triton kernels. They keep static shapes and never wait for the host, so CUDA graphs can capture them."""
