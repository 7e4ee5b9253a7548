"""However its macros multiply, a module is read in bounded time and memory, and the limit is named."""

import subprocess
import sys

import pytest

from circuit_ls.project.sources.preprocessor import kernels_of
from circuit_ls.project.sources.tokens import SourceText
from tests.checking import addition, check
from tests.project.sources.checkout import kernel
from tests.server.planning.client import with_sources


def chain(count, body, first="__global__ void x() {}"):
    """Each macro calls the one before it, which `body` calls `M`."""
    links = (f"#define M{level + 1}(x) {body.replace('M', f'M{level}')}\n" for level in range(count))
    return f"#define M0(x) {first}\n{''.join(links)}M{count}(k)\n"


DOUBLING = chain(34, "M(x##x)")


def read(text):
    return kernels_of(SourceText("a.cu", text), lambda _, name: SourceText(name, ""))


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (DOUBLING, "4 MiB"),
        (chain(34, "M(x x)"), "limit of"),
        (chain(5000, "M(x)"), "4 MiB"),
        (chain(1, "M(x" + "##x" * 5000 + ")"), "4 MiB"),
        (chain(12, "M() M()", "__global__" + " x" * 1000), "400,000 tokens"),
        (f'#define L {"a" * 100_000}\n#define H "a"{" L" * 100}\n#include H\n', "4 MiB"),
        ('#include "b.cuh"\n' * 2001, "2,000 includes"),
    ],
    ids=["a token doubles", "tokens double", "a long chain", "many pastes", "empty arguments", "a name", "includes"],
)
def test_reading_stops_at_the_limit_and_keeps_the_kernels_before_it(text, limit):
    found = read(kernel("early") + text + kernel("late"))
    assert (list(found.definitions), found.is_complete) == (["early"], False)
    assert limit in found.past_limit


def test_a_shorter_chain_is_expanded():
    found = read(chain(10, "M(x##x)"))
    assert (list(found.definitions), found.is_complete, found.past_limit) == (["k" * 1024], True, None)


def test_check_names_the_limit_on_the_kernel_that_it_hides():
    sources, module = addition("sources"), "kernels/base/shared/norm.cu"
    (found,) = check(sources, {module: sources[module].replace("extern", DOUBLING + "extern")})
    assert (found.code, found.path) == ("kernel-unchecked", "kernels/child/common/FUSIONS.toml")
    assert (
        f"`{module}` is not read to its end, because its macros expand to more than the limit of 4 MiB" in found.message
    )


def test_a_report_names_the_limit_within_a_gigabyte(example_copy):
    resource = pytest.importorskip("resource")
    source = with_sources(example_copy)
    source.write_text(DOUBLING + source.read_text())
    ran = subprocess.run(
        [sys.executable, "-m", "circuit_ls", "plan", "--root", example_copy],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30)),
        capture_output=True,
        text=True,
    )
    assert (ran.returncode, "limit of 4 MiB" in ran.stderr, "limit of 4 MiB" in ran.stdout) == (0, True, True)
