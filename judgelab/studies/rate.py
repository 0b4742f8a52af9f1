"""What share of a large unlabelled set is really in each bucket, given the judge's errors?"""

from collections.abc import Sequence
from typing import Any, Unpack

from judgelab import stats
from judgelab.data.items import ReadOptions
from judgelab.data.tables import Source
from judgelab.errors import InputError
from judgelab.judges import JudgeSpec
from judgelab.report.blocks import Block, Intervals, Note, Report, cell
from judgelab.rubric import RubricSpec, load_rubric
from judgelab.scoring.pipeline import Job
from judgelab.scoring.scored import Row, Scored, answered, per_item, typical
from judgelab.studies.result import Result
from judgelab.studies.score import Scores
from judgelab.studies.session import Options, Session, study

METHODS = {
    "ppi": "prediction-powered inference, because the labelled items are a random sample of the set",
    "confusion": "the judge's confusion matrix, which assumes that it errs on the set as it does on the golden items",
}


@study
def rate(
    items: Source,
    golden: Source,
    judge: JudgeSpec = None,
    rubric: RubricSpec = "correction",
    *,
    method: str = "auto",
    **options: Unpack[Options],
) -> "Rates":
    """The true share of each label among `items`, corrected by the judge's errors on `golden`.

    "auto" takes "ppi" only for a golden set that `label` drew at random from these very items, and
    "confusion" otherwise. `limit` applies to the items, and `split` to the golden set.
    """
    if method not in ("auto", *METHODS):
        raise InputError(f'--method is auto, ppi or confusion, not "{method}"')
    session = Session(options)
    rubric = load_rubric(rubric)
    asked = session.judge(judge)
    # The two files seldom have the same headers, so a mapping applies where its column is there.
    shared: ReadOptions = {"columns_if_present": True}
    population = session.items(items, rubric, also={**shared, "split": None})
    labelled = session.items(golden, rubric, golden=True, also={**shared, "limit": None})
    if method == "auto":
        method = "ppi" if labelled.sampled_from == population.texts_hash else "confusion"
    unlabelled, known = session.score([Job(population, asked, rubric), Job(labelled, asked, rubric)])
    return session.log(Rates(unlabelled, known, method))


def _answered(scored: Scored) -> list[Row]:
    """One row an item: its repeats are not more items."""
    return [typical(repeats) for repeats in per_item(answered(scored.rows))]


def _verdicts(rows: Sequence[Row]) -> list[str]:
    return [row.outcome for row in rows]


class Rates(Result):
    kind = "rate"

    def __init__(self, population: Scored, golden: Scored, method: str) -> None:
        super().__init__(population.signature)
        self._parts = {"Items": Scores(population), "Golden set": Scores(golden)}
        self.method, self.golden = method, golden.signature.data
        self.calls = population.calls + golden.calls
        known, everything = _answered(golden), _answered(population)
        self._answered = bool(known and everything)
        labelled = {row.item.hash for row in known}
        rest = [row for row in everything if row.item.hash not in labelled] if method == "ppi" else everything
        estimate = stats.prediction_powered_shares if method == "ppi" else stats.corrected_shares
        self.shares = estimate(
            [row.item.label for row in known],
            _verdicts(known),
            _verdicts(rest),
            groups=[row.item.group for row in known],
            unlabelled_groups=[row.item.group for row in rest],
            seed=self.signature.seed,
        )
        groups = [row.item.group for row in everything]
        expected = {label: set(population.rubric.expected(label)) for label in self.shares}
        self.uncorrected = {
            label: stats.proportion([row.verdict in verdicts for row in everything], groups)
            for label, verdicts in expected.items()
        }

    @property
    def complete(self) -> bool:
        return all(part.complete for part in self._parts.values())

    @property
    def conclusion(self) -> str:
        if not self._answered:
            return "Cannot tell: the judge answered no item of one of the two sets."
        known = [f"{label} {cell(e)}" for label, e in self.shares.items() if e.value is not None]
        reason = next(each.reason for each in self.shares.values())
        return f"The true shares are {', '.join(known)}." if known else f"Cannot tell: {reason}."

    def figures(self) -> dict[str, Any]:
        names = ("shares", "uncorrected", "method", "golden", "conclusion", "calls")
        return {**{name: getattr(self, name) for name in names}, "counts": self._parts["Items"].counts}

    def records(self) -> list[dict[str, Any]]:
        return [
            {"label": name, "share": share, "uncorrected": self.uncorrected[name]}
            for name, share in self.shares.items()
        ]

    def metrics(self) -> dict[str, Any]:
        return {f"share/{label}": share for label, share in self.shares.items()}

    def report(self) -> Report:
        blocks: list[Block] = [note for name, part in self._parts.items() for note in part.state_notes(f"{name}: ")]
        blocks += [
            Intervals("Corrected shares", self.shares),
            Intervals("As the judge counts them", self.uncorrected, muted=list(self.uncorrected)),
            Note(f"Corrected with {self.golden}, by {METHODS[self.method]}.", "quiet"),
        ]
        return Report(
            f"Rates: {self.signature.data}, by {self.signature.judge}", [*blocks, Note(self.conclusion, "answer")]
        )
