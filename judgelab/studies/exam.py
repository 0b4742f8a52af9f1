"""Is this judge, with this rubric, right on a labelled golden set?"""

from collections import Counter
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

from judgelab import stats
from judgelab.data.tables import Source
from judgelab.errors import InputError
from judgelab.judges import JudgeSpec
from judgelab.report.blocks import Block, Intervals, Matrix, Note, Report, Table
from judgelab.rubric import RubricSpec, load_rubric
from judgelab.scoring.pipeline import Job
from judgelab.scoring.scored import Row, Scored
from judgelab.studies.diagnosis import FAILING, Diagnosis, diagnose
from judgelab.studies.marking import Marks, baselines
from judgelab.studies.result import REFUSED, frame
from judgelab.studies.score import Scores
from judgelab.studies.session import Options, Session, study

if TYPE_CHECKING:
    import pandas as pd


@study
def exam(
    golden: Source,
    judge: JudgeSpec = None,
    rubric: RubricSpec = "correction",
    *,
    min_accuracy: float | None = None,
    **options: Unpack[Options],
) -> "Exam":
    """Examine a judge on a golden set. With `min_accuracy`, `.passed` says whether it got that much."""
    if min_accuracy is not None and not 0 <= min_accuracy <= 1:
        raise InputError("--min-accuracy is a share from 0 to 1, such as 0.8")
    session = Session(options)
    rubric = load_rubric(rubric)
    [scored] = session.score([Job(session.items(golden, rubric, golden=True), session.judge(judge), rubric)])
    return session.log(Exam(scored, min_accuracy))


class Exam(Scores):
    kind = "exam"

    def __init__(self, scored: Scored, min_accuracy: float | None = None) -> None:
        super().__init__(scored)
        self.min_accuracy = min_accuracy
        rubric, seed = scored.rubric, scored.signature.seed
        self.marks = marks = Marks.of(rubric, scored.rows)
        hits, groups, directional = marks.hits, marks.groups, marks.directional(rubric)
        by_model = Marks.of(rubric, [row for row in marks.rows if row.answer.status != "prefiltered"])
        self.accuracy = stats.proportion(hits, groups)
        if not marks.items:
            self.accuracy = stats.Estimate.undefined("the judge answered no item")
        self.accuracy_bootstrap = stats.bootstrap_proportion(hits, groups, seed=seed)
        self.directional_accuracy = stats.proportion(directional, groups)
        self.model_accuracy = stats.proportion(by_model.hits, by_model.groups)
        self.balanced_accuracy = stats.balanced_accuracy(hits, [item.label for item in marks.items], groups, seed=seed)
        labels, verdicts = [row.item.label for row in marks.rows], [row.outcome for row in marks.rows]
        accepts = {label: rubric.expected(label) for label in set(labels)}
        kappa = stats.kappa(labels, verdicts, groups[marks.owner], accepts=accepts, seed=seed)
        self.kappa = replace(kappa, n=len(marks.items))
        by_direction = marks.shares(directional, lambda item: item.label)
        self.buckets = {
            label: {"accuracy": accuracy, "directional_accuracy": by_direction[label]}
            for label, accuracy in marks.shares(hits, lambda item: item.label).items()
        }
        self.slices = marks.shares(hits, lambda item: item.slice)
        pairs = Counter(zip(labels, verdicts, strict=True))
        given = rubric.in_rule_order(verdicts)
        self.confusion = {label: {verdict: pairs[label, verdict] for verdict in given} for label in self.buckets}
        self.baselines = baselines(rubric, marks.items) if marks.items else {}

    @cached_property
    def diagnosis(self) -> list[Diagnosis]:
        """For each failing bucket: is it the judge, or the rule?"""
        failing = (label for label, bucket in self.buckets.items() if (bucket["accuracy"].value or 0) < FAILING)
        return [diagnose(self.scored.rubric, self.marks, label) for label in failing]

    @property
    def mistakes(self) -> "pd.DataFrame":
        """The items that the judge got wrong, with its rationale."""
        return frame(self._mistakes, columns=["id", "label", "verdict", "total", "rationale"])

    @property
    def passed(self) -> bool:
        """The exam is complete, and reached `min_accuracy` if one was set."""
        return self.complete and round(self.accuracy.value or 0, 12) >= (self.min_accuracy or 0)

    @property
    def exit_status(self) -> int:
        return REFUSED if self.complete and not self.passed else super().exit_status

    @property
    def conclusion(self) -> str:
        if self.accuracy.value is None:
            return "There is no accuracy: the judge answered no item."
        name, best = max(self.baselines.items(), key=lambda pair: pair[1].value or 0)
        standing = "above" if (self.accuracy.low or 0) > (best.value or 0) else "not clearly above"
        standing = "below" if self.accuracy.value < (best.value or 0) else standing
        source = "always giving one verdict" if name == "majority" else name
        sentence = f"Accuracy is {self.accuracy}, {standing} the {best.value:.1%} of {source}."
        if self.min_accuracy is not None and self.complete:
            sentence += f" It {'passes' if self.passed else 'FAILS'} the gate of {self.min_accuracy:.1%}."
        return sentence

    def figures(self) -> dict[str, Any]:
        names = (
            "accuracy",
            "accuracy_bootstrap",
            "directional_accuracy",
            "model_accuracy",
            "balanced_accuracy",
            "kappa",
        )
        names_of_parts = ("buckets", "confusion", "baselines", "diagnosis", "conclusion", "min_accuracy", "passed")
        return {
            **{name: getattr(self, name) for name in (*names, *names_of_parts)},
            "slices": {name: {"accuracy": accuracy} for name, accuracy in self.slices.items()},
            **super().figures(),
            "mistakes": self._mistakes,
        }

    def metrics(self) -> dict[str, Any]:
        return {
            **super().metrics(),
            "n": self.accuracy.n,
            **{f"bucket/{name}": b["accuracy"].value for name, b in self.buckets.items()},
        }

    def report(self) -> Report:
        blocks: list[Block] = self.state_notes()
        if self.accuracy.value is not None:
            headline = {
                "accuracy": self.accuracy,
                "bootstrap interval": self.accuracy_bootstrap,
                "directional accuracy": self.directional_accuracy,
                "model-scored items": self.model_accuracy,
                "kappa": self.kappa,
            }
            once = {row["id"]: row for row in self._mistakes}  # an item, not each of its repeats
            shown = ("id", "label", "verdict", "total", *self.scored.rubric.fields[-2:], "rationale")
            blocks += [
                Intervals("Overall, and with no model", headline | self.baselines, muted=list(self.baselines)),
                Intervals("Accuracy by bucket", {label: b["accuracy"] for label, b in self.buckets.items()}),
                Intervals("Accuracy by slice", dict(list(self.slices.items())[:30])),
                Matrix("Confusion", self.confusion, "label", "verdict"),
                *self._more(),
                Table("Mistakes", [{name: row[name] for name in shown} for row in once.values()], most=3),
                *(Note(f"{d.bucket} fails ({d.cause}): {d.explanation}.", "warning") for d in self.diagnosis),
            ]
        return Report(self._title("Exam"), [*blocks, Note(self.conclusion, "answer")])

    @cached_property
    def _mistakes(self) -> list[dict[str, Any]]:
        wrong = (row for row, right in zip(self.marks.rows, self.marks.right, strict=True) if not right)
        return [
            {"id": row.item.id, "label": row.item.label, **self._record(row), "verdict": row.outcome}
            | {"rationale": row.reasons}
            for row in wrong
        ]

    def _record(self, row: Row) -> dict[str, Any]:
        counted = row.answer.scores or row.answer.status == "invalid"
        right = row.verdict in self.scored.rubric.expected(row.item.label) if counted else None
        return {**super()._record(row), "right": right}
