"""This part knows the kernel families, and which kernels a class and a device can launch."""
