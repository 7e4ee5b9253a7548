"""This package finds which kernels a checkout's CUDA sources give a device, by reading them without compiling."""
