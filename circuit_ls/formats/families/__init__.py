"""This package describes KERNEL_FAMILIES.toml: the kernel families, the roofline and their supporting tables."""
