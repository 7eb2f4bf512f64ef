"""Times correct kernels."""
