"""Which kernels a checkout's CUDA sources give a device, read from the text without compiling it."""
