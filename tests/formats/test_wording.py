import pytest

from circuit_ls.formats.schema.wording import candidates, closest, closest_word, did_you_mean, near_miss

DEVICES = ["b200", "gb10", "h100-nvl", "h100-sxm", "h200-sxm"]


@pytest.mark.parametrize(
    ("word", "known", "meant"),
    [
        ("h200", DEVICES, ("h200-sxm", "b200")),
        ("h200-smx", DEVICES, ("h200-sxm",)),
        ("b300", DEVICES, ("b200",)),
        ("h100", ["b100", *DEVICES], ("h100-nvl", "b100")),
        ("rolez", ["role", "roles"], ("role", "roles")),
        ("rms_norm_fancy", ["rms_norm"], ("rms_norm",)),
        ("prefil", ["prefill_chunk", "prefill"], ("prefill",)),
    ],
)
def test_a_prefix_goes_first_and_no_name_is_certain(word, known, meant):
    found = closest(word, known)
    assert (candidates(found), found.is_certain) == (meant, False)


@pytest.mark.parametrize(
    "pair",
    [
        "bf61:bf16",
        "prefil:prefill",
        "kep:keep",
        "keeep:keep",
        "onse:once",
        "rules:rule",
        "RMSNorm:rms_norm",
        "multi-seq:multi_seq",
    ],
)
def test_a_typo_for_a_word_of_the_format_is_certain(pair):
    typed, word = pair.split(":")
    assert closest_word(typed, [word]).is_certain


@pytest.mark.parametrize(
    "pair",
    [
        *("gelu_mul:silu_mul", "selu_mul:silu_mul", "gelu2:relu2", "relu:relu2", "top_p:top_k", "q_norm:qk_norm"),
        *("f16:bf16", "tf32:f32", "qkv:qkvz", "wmma:wgmma", "chunk6x:chunk64", "conv2d_update:conv1d_update"),
        *("launch_ms:launch_us", "dram_gibps:dram_gbps", "bf16_gflops:bf16_tflops", "argmin:argmax"),
    ],
)
def test_what_may_be_another_word_is_only_suggested(pair):
    typed, word = pair.split(":")
    found = closest_word(typed, [word])
    assert (found, found.is_certain) == (word, False)


def test_words_that_are_as_near_are_all_named():
    found = closest_word("ifnef", ["ifdef", "ifndef"])
    assert (did_you_mean(found), found.is_certain) == ("; did you mean `ifdef` or `ifndef`?", False)


def test_another_number_is_no_near_miss():
    assert near_miss("int4", ["int8"]) is None
