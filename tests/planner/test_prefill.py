"""Prefill is planned by row bucket, with or without the families' say."""

from circuit_ls.planner.compare.plan_set import project_plans
from circuit_ls.planner.prefill import buckets, prefill_note
from circuit_ls.planner.runs import Job, Run
from tests.cli.running import run
from tests.planner.deployments import verdicts
from tests.planner.toy import MODEL, Toy, family, rule, texts

GOOD = {"silu_mul": {"in": ["bf16"], "compute": "f32", "out": ["bf16"]}}
RULES = [
    rule("short", "silu_mul", modes=["prefill"], rows=[1, 16]),
    rule("long", "silu_mul", modes=["prefill"], rows=[65, 1 << 20]),
    rule("idle", "silu_mul", modes=["prefill"], rows=[33, 40], when={"speed": "slow"}),
]


def families(*names):
    return [family(name, "silu_mul", pipeline=GOOD) for name in names]


def prefill_jobs(toy):
    return [job for job in project_plans(toy.project).jobs if job.run.mode.startswith("prefill")]


def test_every_rule_cuts_the_rows_whatever_its_conditions():
    spans = buckets(Toy(RULES).project, "base", "prefill")
    assert [(span[0], span[-1]) for span in spans] == [(1, 16), (17, 32), (33, 40), (41, 64), (65, 8192)]


def test_a_rule_above_the_usual_rows_still_gets_a_bucket():
    toy = Toy([rule("huge", "silu_mul", modes=["prefill_chunk"], rows=[20000, 1 << 20])])
    assert [job.run for job in prefill_jobs(toy)] == [Run("prefill_chunk", 19999), Run("prefill_chunk", 20000)]


def test_a_prefill_rule_is_judged_like_any_other_on_one_device_of_its_class():
    toy = Toy(RULES, families("short", "idle"), devices=[{}, {"id": "other"}])
    by_job = {job: verdicts(toy.plan(job.run, job.device)) for job in prefill_jobs(toy)}
    assert list(by_job) == [Job(MODEL, "gpu", Run("prefill", rows)) for rows in (16, 32, 40, 64, 8192)]
    assert [each["short"].outcome for each in by_job.values()] == ["chosen", "rows", "rows", "rows", "rows"]
    assert toy.verdict("long", Run("prefill", 8192)).outcome == "refused"
    assert prefill_note(toy.project) is None


def test_families_that_lack_the_prefill_kernels_refuse_no_rule():
    toy = Toy(RULES, families("short"))
    assert toy.verdict("long", Run("prefill", 8192)).outcome == "chosen"
    assert "`base` lack the prefill kernels" in prefill_note(toy.project)


def test_the_command_plans_each_bucket_and_says_once_what_the_families_lack(tmp_path):
    for path, text in texts(RULES, families("short")).items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    status, out, err = run("plan", "--root", tmp_path, "--mode", "prefill")
    titles = [line.rpartition("n=")[2] for line in out.splitlines() if line.startswith("# circuit plan")]
    assert (status, titles) == (0, ["16", "32", "40", "64", "8192"])
    assert (err.count("\n"), err.count("lack the prefill kernels")) == (1, 1)
    assert "from 65 to 8192 rows" in run("plan", "--root", tmp_path, "--mode", "prefill", "--rows", 100).err


def test_the_corpus_gives_the_engines_digest(corpus):
    recipe = "qwen3.8/qwen3.8-27b-nvfp4-unsloth"
    out = run("plan", "--root", corpus, "--checkpoint", recipe, "--offline", "--mode", "prefill", "--rows", 16).out
    digest = "01f7bc7e289fa592c5670502a4d32c25253e9c399bdaf905eaefaccf872c0d4b"
    assert f"digest: {digest}\ngroups: 484  launches: 1314" in out
