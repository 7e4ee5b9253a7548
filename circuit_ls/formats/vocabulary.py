"""This module lists the closed sets of words that several formats share, with the meaning of each word."""

STEPS = {
    "gather": "Format of the rows that are fetched.",
    "act": "Format of the activation as it enters the multiply.",
    "weight": "The weight as stored, then as multiplied.",
    "mma": "Precisions of the activation and weight operands.",
    "accumulate": "Precision of the running sums.",
    "scale": "Precision in which scales are applied.",
    "compute": "Precision of the element-wise arithmetic.",
    "move": "Format of the data that is moved.",
    "cache": "Element type of the KV cache.",
    "scores": "Precision of the query-key products.",
    "softmax": "Precision of the softmax.",
    "state": "Element type of the recurrent state.",
    "score": "Precision of the routing scores.",
    "scatter": "Precision of the sum over experts.",
    "combine": "Precision in which the shared expert is added.",
    "reduce": "Precision of the sum over ranks.",
    "compare": "Format of the values that are compared.",
}

ROLES = {
    "q": "Attention's query projection.",
    "k": "Attention's key projection.",
    "v": "Attention's value projection.",
    "o": "Attention's output projection.",
    "qkvz": "A gated delta net's input projection.",
    "ba": "A gated delta net's gate projection.",
    "gdn_out": "A gated delta net's output projection.",
    "gate_up": "The feed-forward gate and up projections.",
    "down": "The feed-forward down projection.",
    "shared_gate_up": "The shared expert's gate and up projections.",
    "shared_down": "The shared expert's down projection.",
    "shared_gate": "The shared expert's gate.",
    "shared_up": "The shared expert's up projection.",
    "mtp_fc": "The draft head's input projection.",
    "mamba_in": "A Mamba layer's input projection.",
    "mamba_out": "A Mamba layer's output projection.",
    "moe_latent_in": "The projection into the experts' latent space.",
    "moe_latent_out": "The projection out of the experts' latent space.",
    **dict.fromkeys(("kda_b", "kda_f_a", "kda_f_b", "kda_g_a", "kda_g_b"), "A projection of a KDA layer."),
    **dict.fromkeys(("mla_q_a", "mla_q_b", "mla_kv_a"), "A projection of latent attention."),
    **dict.fromkeys(("index_q", "index_k", "index_weights", "index_gate"), "A projection of an attention indexer."),
    **dict.fromkeys(("hc_mix", "compress_kv", "compress_gate", "o_group", "o_a", "engram_kv"), "A projection."),
}

MODES = {
    "decode": "One new token of one sequence.",
    "multi_seq": "One new token for each of several sequences.",
    "verify": "Checks the drafted tokens of one sequence.",
    "verify_batch": "Checks the drafted tokens of several sequences.",
    "draft": "The speculative head proposes tokens.",
    "prefill": "A pass over a prompt.",
    "prefill_chunk": "A pass over one chunk of a prompt.",
}

LAYER_KINDS = {
    "linear_attention": "A gated-delta-net layer.",
    "full_attention": "Softmax attention over the whole context.",
    "mamba": "A state-space layer.",
    "moe": "A mixture-of-experts layer.",
    "deepseek_sparse_attention": "Attention over the tokens an indexer selects.",
    "sliding_attention": "Attention over a window.",
    "compressed_sparse_attention": "Sparse attention over a compressed cache.",
    "heavily_compressed_attention": "Attention over a strongly compressed cache.",
}

MMA_FAMILIES = {
    "mma_sync": "Warp-level `mma.sync` instructions.",
    "wgmma": "Warp-group instructions.",
    "tcgen05": "Fifth-generation instructions that accumulate in tensor memory.",
}

# This maps the keys of `native_mma` to instruction kinds, in the order in which reports list the kinds.
NATIVE_KINDS = {
    "bf16_bf16": "bf16",
    "fp8_fp8": "fp8",
    "int8_int8": "int8",
    "fp4_fp4_nvfp4_block16": "fp4_block_scale",
    "fp8_fp8_mx_block32": "mxf8f6f4",
    "fp6_fp6": "mxf8f6f4",
    "fp4_fp4_mxfp4_block32": "mxf8f6f4",
    "fp16_fp16": "fp16",
    "tf32_tf32": "tf32",
    "fp64": "fp64",
    "fp4_fp8_unscaled": "fp4_fp8_unscaled",
    "fp4_fp8_nvfp4_scaled": "fp4_fp8_nvfp4_scaled",
    "fp4_bf16": "fp4_bf16",
}
MMA_KINDS = tuple(dict.fromkeys(NATIVE_KINDS.values()))

# The units are listed from the highest. A group of kernels takes the first that any of its kernels runs on.
COMPUTE_UNITS = {
    "tensor_core": "Multiplies with MMA instructions.",
    "cuda_core": "Does its arithmetic on the ordinary cores.",
    "memory": "Only moves data.",
}

# These keys of a class's `[defaults]` set the policy setting of the same name.
CLASS_DEFAULTS = ("ssm_batched_recurrent", "ssm_ba_gates_hopper", "decode_split_silu")

# A checkpoint without a recipe is planned with these settings, each of which gets one of these values.
DERIVED_SETTINGS = {
    "row_tiers": ("canonical", "by_rows"),
    "kv_cache_dtype": ("bf16", "fp8"),
    "lm_head_dtype": ("bf16", "fp8", "nvfp4"),
    "ssm_h_dtype": ("f32",),
    "activation_quantization": ("adaptive",),
    **dict.fromkeys(("gemv_sw", "w4a16_tc", "rms_norm_act_quant", "gdn_exact_replay", *CLASS_DEFAULTS), ("on", "off")),
}
