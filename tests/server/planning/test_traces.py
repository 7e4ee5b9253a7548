"""A lens follows the traces on disk."""

from tests import needs
from tests.server.planning.client import FUSIONS, IN_BACKGROUND, settled, titles_once
from tests.server.session import Session

TRACES = "docs/kernel-perf/traces"


def test_a_new_trace_reaches_the_lenses(example_copy):
    with Session(example_copy, settings=IN_BACKGROUND) as session:
        settled(session.open(example_copy / FUSIONS), example_copy / FUSIONS)
        needs.writable_copy(needs.REPOSITORY / TRACES, example_copy / TRACES)
        found = titles_once(session, example_copy / FUSIONS, lambda found: "measured" in found["head_gemv"])
        assert found["head_gemv"].startswith("400.0 µs measured, 391.2 µs expected (illustrative)")
