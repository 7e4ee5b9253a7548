// metrale: instantiates norm (norm.cuh)
#include "norm.cuh"

extern "C" __global__ void rms(float* row) { normalize(row); }
