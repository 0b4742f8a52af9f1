"""A result as an MLflow run: its parameters, metrics, tags and files."""

import os
import re
import secrets
import tempfile
import warnings
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from judgelab import tracking
from judgelab.data.items import digest
from judgelab.data.writing import flatten, write_table
from judgelab.errors import InputError
from judgelab.report import html, links
from judgelab.rubric import Rubric
from judgelab.scoring import guard
from judgelab.scoring.scored import Scored
from judgelab.sidecar import SidecarError
from judgelab.studies.result import Result, with_bounds

SCORES, RUBRIC, RESULT, REPORT = "scores.jsonl", "rubric.json", "result.json", "report.html"
CELL_VARIABLE = "JUDGELAB_CELL"  # set by `judgelab run`, to find the runs that a notebook made
_TABLE_ROWS = 10_000  # what the UI can show; scores.jsonl has every row


class TrackingWarning(UserWarning):
    """A result was computed, but not logged."""


def log(result: Result, members: Sequence[Result] = ()) -> None:
    """Log a result, and each member of a comparison as a flat run beside it. A failure here loses nothing."""
    tags = {"comparison": secrets.token_hex(4)} if members else {}
    if cell := os.environ.get(CELL_VARIABLE):
        tags["cell"] = cell
    results = [*members, result]
    try:
        with tempfile.TemporaryDirectory() as folder:
            runs = [
                _run(each, Path(folder, str(n)), tags | ({} if each is result else {"role": "contender"}))
                for n, each in enumerate(results)
            ]
            experiment, ids = tracking.log(runs)
    except (SidecarError, OSError) as error:
        message = f"this run was not logged: {trouble(error)}. Stored replies are kept, so a rerun logs it for free"
        warnings.warn(message, TrackingWarning, stacklevel=5)
        return
    for each, run_id in zip(results, ids, strict=True):
        each.logged.run_id = run_id
        each.logged.links["report"] = links.run_report(experiment, run_id)
    if members:
        result.logged.links["comparison"] = links.table(experiment, tags["comparison"])
        result.logged.links["items side by side"] = links.side_by_side(experiment, tags["comparison"])


def trouble(error: Exception) -> str:
    cause = guard.redact(" ".join(str(error).split()))[:200]
    if server := links.remote():
        return f"the MLflow server at {server} failed; start it, or correct MLFLOW_TRACKING_URI ({cause})"
    return f"MLflow could not use its store; check the disk space and MLFLOW_TRACKING_URI ({cause})"


def fetch(run_id: str, folder: Path) -> dict[str, Any]:
    """Copy a run's files into `folder`, and give its summary. The start of an id is enough."""
    try:
        if len(run_id) < 32:
            matches = [run["run_id"] for run in tracking.search({}) if run["run_id"].startswith(run_id)]
            if len(matches) != 1:
                raise InputError(f'{len(matches)} runs have an id that starts with "{run_id}"; see `judgelab runs`')
            [run_id] = matches
        run = tracking.download(run_id, folder)
    except SidecarError as error:
        raise InputError(f"cannot load the run {run_id}: {error}. See `judgelab runs`") from None
    if run["tags"].get("judgelab_format") != str(tracking.FORMAT):
        raise InputError(f"the run {run_id} was not made by judgelab, or by a newer one; upgrade judgelab")
    return run


def _run(result: Result, folder: Path, tags: dict[str, str]) -> tracking.Run:
    signature = result.signature
    folder.mkdir()
    (folder / REPORT).write_text(html.page(result.report(), signature), encoding="utf-8")
    (folder / RESULT).write_bytes(to_json(result.to_dict(), indent=1))
    scored = getattr(result, "scored", None)
    if isinstance(scored, Scored):
        write_table(scored.records(), folder / SCORES)
        (folder / RUBRIC).write_bytes(to_json(_redacted(scored.rubric), indent=1))
    tags = tags | {"kind": result.kind, "complete": str(result.complete).lower(), "signature": str(signature)}
    if result.kind == "exam" and result.complete:
        same = (
            signature.judge,
            signature.endpoint,
            signature.model,
            signature.rubric_hash,
            signature.data_hash,
        )
        tags |= {"ranked": "true", "exam": digest(same)}
    # The figures of an incomplete run get other names, so that no sorting puts it among the complete ones.
    prefix = "" if result.complete else "partial/"
    metrics = {
        prefix + re.sub(r"[^\w/ -]|/(?=/|$)", "_", name)[:200]: round(float(value), 4)
        for name, value in with_bounds(result.metrics()).items()
        if value is not None
    }
    rows = [flatten(with_bounds(record)) for record in islice(result.records(), _TABLE_ROWS)]
    name = " / ".join(filter(None, (signature.judge, signature.rubric))) or signature.data
    return tracking.Run(
        (name if isinstance(scored, Scored) else f"{result.kind}: {name}")[:250],
        {name: value for name, value in signature.to_dict().items() if value != ""},
        metrics,
        tags,
        folder,
        {column: [row.get(column) for row in rows] for column in dict.fromkeys(c for row in rows for c in row)},
    )


def _redacted(rubric: Rubric) -> Any:
    def clean(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: clean(part) for name, part in value.items()}
        if isinstance(value, list):
            return [clean(part) for part in value]
        return guard.redact(value) if isinstance(value, str) else value

    return clean(rubric.to_dict())
