"""This package works out the time and the memory that a plan takes on a device."""
