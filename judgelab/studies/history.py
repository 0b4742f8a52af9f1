"""Past runs, as a table and as result objects."""

import datetime
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic_core import from_json

from judgelab import tracking
from judgelab.data.documents import validate
from judgelab.errors import InputError
from judgelab.report.blocks import Note, Report, Table
from judgelab.rubric import Rubric
from judgelab.scoring.scored import Scored, Signature, row_from_record
from judgelab.sidecar import SidecarError
from judgelab.studies import logbook
from judgelab.studies.compare import Comparison
from judgelab.studies.exam import Exam
from judgelab.studies.result import Result, frame
from judgelab.studies.score import Scores

if TYPE_CHECKING:
    import pandas as pd

_FIRST = ("accuracy", "accuracy_low", "accuracy_high", "kappa", "cost_per_1000")


def run_records(tags: dict[str, str]) -> list[dict[str, Any]]:
    try:
        found = tracking.search(tags)
    except SidecarError as error:
        raise InputError(logbook.trouble(error)) from None
    return [
        {
            "run_id": run["run_id"],
            "time": datetime.datetime.fromtimestamp(run["started"] // 1000).astimezone().isoformat(),
            "kind": run["tags"]["kind"],
            **{name: run["params"].get(name) for name in ("judge", "rubric", "data")},
            "complete": run["tags"]["complete"] == "true",
            **dict.fromkeys(_FIRST),
            **run["metrics"],
            "comparison": run["tags"].get("comparison"),
        }
        for run in found
    ]


def runs(kind: str | None = None) -> "pd.DataFrame":
    """The workspace's runs, newest first. `kind` picks one command's, such as "exam"."""
    import pandas as pd

    records = [record for record in run_records({}) if kind in (None, record["kind"])]
    table = frame(records, columns=["run_id", "time", "kind", "judge", "rubric", "data", "complete", *_FIRST])
    return table.assign(time=pd.to_datetime(table["time"], utc=True))


def load(run_id: str) -> Result:
    """A past run. Scores, exams and comparisons come back whole; any other as its saved figures and report."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run = logbook.fetch(run_id, folder)
        figures = from_json((folder / logbook.RESULT).read_bytes())
        kind = run["tags"]["kind"]
        result: Result
        if kind in (Scores.kind, Exam.kind):
            scored = _scored(folder, figures)
            result = Exam(scored, figures.get("min_accuracy")) if kind == Exam.kind else Scores(scored)
        elif kind == Comparison.kind:
            members = tracking.search({"comparison": run["tags"]["comparison"], "role": "contender"})
            loaded = [load(member["run_id"]) for member in sorted(members, key=lambda member: member["started"])]
            result = Comparison([each for each in loaded if isinstance(each, Scores)], figures["fail_if_worse"])
        else:
            result = Saved(kind, figures, run["metrics"], (folder / logbook.REPORT).read_text(encoding="utf-8"))
    result.logged.run_id = run["run_id"]
    return result


def _scored(folder: Path, figures: dict[str, Any]) -> Scored:
    rubric = validate(Rubric, from_json((folder / logbook.RUBRIC).read_bytes()), "the run's rubric")
    rows = [row_from_record(from_json(line), rubric) for line in (folder / logbook.SCORES).read_bytes().splitlines()]
    counts = (figures[name] for name in ("skipped", "calls", "stored", "redaction_count", "injections"))
    return Scored(Signature(**figures["signature"]), rubric, rows, *counts)


class Saved(Result):
    kind = "saved"

    def __init__(self, study: str, figures: dict[str, Any], metrics: dict[str, float], page: str) -> None:
        super().__init__(Signature(**figures["signature"]))
        self._study, self._figures, self._metrics, self._page = study, figures, metrics, page

    @property
    def complete(self) -> bool:
        return bool(self._figures["complete"])

    def figures(self) -> dict[str, Any]:
        return self._figures

    def records(self) -> list[dict[str, Any]]:
        return [{"metric": name, "value": value} for name, value in sorted(self._metrics.items())]

    def report(self) -> Report:
        answer = Note(self._figures.get("conclusion", ""), "answer")
        return Report(
            f"A saved {self._study}",
            [Note(str(self.signature), "quiet"), Table("Metrics", self.records()), answer],
        )

    def _repr_html_(self) -> str:
        return self._page[self._page.index("<div") : self._page.rindex("</body>")]
