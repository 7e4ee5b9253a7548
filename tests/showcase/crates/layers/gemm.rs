GEMM_TILE(bf16, 16)
  GEMM_TILE(fp8/channel, pick<1, 2>(16))
