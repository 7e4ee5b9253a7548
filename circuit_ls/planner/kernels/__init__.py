"""This package knows the kernel families, and which kernels a class and a device can launch."""
