from tests.server.soak import soak


def test_a_short_soak_ends_in_the_findings_of_a_fresh_check(example_copy):
    outcome = soak(example_copy, edits=400)
    assert outcome.shown == outcome.fresh != []
    assert (outcome.reports, outcome.left_behind) == (4, [])
    assert "Traceback" not in outcome.log
