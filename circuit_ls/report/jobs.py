"""This module gives the JSON fields that identify one plan among many."""

from circuit_ls.planner.runs import Job

_FIELDS = ("model", "device", "mode", "rows", "row_table", "rank")


def job_fields(job: Job | None) -> dict[str, object]:
    if job is None:
        return dict.fromkeys(_FIELDS)
    mode, rows, table = job.run
    return dict(zip(_FIELDS, (job.model.id, job.device, mode, rows, table and str(table), job.rank), strict=True))
