"""Which of these judges, or rubric versions, is better, and how sure is that?"""

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, Unpack

from judgelab import stats
from judgelab.data.items import Item
from judgelab.data.tables import Source
from judgelab.errors import InputError, listing
from judgelab.judges import JudgeSpec
from judgelab.report.blocks import Block, Intervals, Note, Report, Scatter, Table
from judgelab.rubric import RubricSpec, load_rubric
from judgelab.scoring.pipeline import Job
from judgelab.scoring.scored import Scored, Signature
from judgelab.studies.exam import Exam
from judgelab.studies.pairs import Pair, p_text, pair
from judgelab.studies.result import REFUSED, Result, numbered
from judgelab.studies.score import Scores
from judgelab.studies.session import Options, Session, study

_FEWEST_GROUPS = 6  # flipping the signs of five cannot give p < 0.05
_HEADERS = {
    "name": "contender",
    "balanced_accuracy": "balanced accuracy",
    "kappa": "kappa",
    "invalid_rate": "invalid",
    "latency": "seconds a call",
    "cost_per_1000": "cost of 1,000",
}


@study
def compare(
    items: "Source | Sequence[Scores]",
    judge: JudgeSpec | Sequence[JudgeSpec] = None,
    rubric: RubricSpec | Sequence[RubricSpec] = "correction",
    *,
    fail_if_worse: bool = False,
    **options: Unpack[Options],
) -> "Comparison":
    """Compare every judge under every rubric on the same items; or compare results that you already have.

    With `fail_if_worse`, `.passed` is False if a later contender is significantly worse than the first.
    """
    session = Session(options)
    given: list[Any] = list(items) if isinstance(items, list | tuple) else []
    if given and all(isinstance(each, Scores) for each in given):
        scored: list[Scored] = [result.scored for result in given]
        _check([[row.item for row in each.rows] for each in scored], fail_if_worse)
    else:
        jobs = _jobs(session, items, _several(judge), _several(rubric))
        _check([job.items.items for job in jobs], fail_if_worse)
        scored = session.score(jobs)
    result = Comparison([as_result(each) for each in scored], fail_if_worse)
    return session.log(result, list(result.contenders.values()))


def as_result(scored: Scored) -> Scores:
    return Exam(scored) if scored.rows[0].item.label else Scores(scored)


def _several(given: object) -> list[Any]:
    return list(given) if isinstance(given, Sequence) and not isinstance(given, str | os.PathLike) else [given]


def _check(contenders: Sequence[Sequence[Item]], fail_if_worse: bool) -> None:
    if len(contenders) < 2:
        raise InputError("a comparison needs two contenders; repeat --judge or --rubric")
    shared = set.intersection(*({item.hash for item in items} for items in contenders))
    if not shared:
        raise InputError("these results have no item in common; compare runs on the same texts")
    if fail_if_worse and not all(items[0].label for items in contenders):
        raise InputError("--fail-if-worse needs labels; give it a golden set")
    if fail_if_worse and len({item.group for item in contenders[0] if item.hash in shared}) < _FEWEST_GROUPS:
        raise InputError(f"--fail-if-worse could never fail on under {_FEWEST_GROUPS} groups of items; add more")


def _jobs(session: Session, source: Any, judges: list[JudgeSpec], specs: list[RubricSpec]) -> list[Job]:
    first, *others = rubrics = [load_rubric(spec) for spec in specs or ["correction"]]
    # A mapping of labels shows that some were meant, so their absence is an error and not a paid surprise.
    items = session.items(source, first, golden=True if session.reading.get("labels") else None)
    labels = {name for item in items.items if item.label for name in item.buckets}
    for other in others:
        if (other.fields, other.optional_fields) != (first.fields, first.optional_fields):
            raise InputError(f"{first.ref} and {other.ref} read different fields, so they cannot judge the same items")
        if lost := sorted(labels - set(other.buckets)):
            raise InputError(f"{other.ref} has no bucket for the labels {listing(lost)}; add them to its `buckets`")
    return [Job(items, judge, rubric) for judge in map(session.judge, judges or [None]) for rubric in rubrics]


class Comparison(Result):
    kind = "compare"

    def __init__(self, results: Sequence[Scores], fail_if_worse: bool = False) -> None:
        judges, rubrics = (dict.fromkeys(getattr(r.signature, part) for r in results) for part in ("judge", "rubric"))
        hashes = ", ".join(dict.fromkeys(result.signature.rubric_hash for result in results))
        one = results[0].signature
        super().__init__(
            Signature(", ".join(judges), ", ".join(rubrics), hashes, one.data, one.data_hash, one.seed, one.repeats)
        )
        self.fail_if_worse = fail_if_worse
        self.contenders = dict(zip(_names(results, len(judges) > 1, len(rubrics) > 1), results, strict=True))
        self.exams = [result for result in results if isinstance(result, Exam)]
        self.labelled = len(self.exams) == len(results)
        self.calls = sum(result.calls for result in results)
        self.pairs = [pair(*a, *b) for a, b in combinations(self.contenders.items(), 2)]
        gains = {n: each.gain for n, each in enumerate(self.pairs) if each.gain}
        for (n, gain), p in zip(gains.items(), stats.holm([gain.p_value for gain in gains.values()]), strict=True):
            self.pairs[n] = replace(self.pairs[n], gain=replace(gain, p_holm=p))

    @property
    def complete(self) -> bool:
        return all(result.complete for result in self.contenders.values())

    @property
    def ranking(self) -> list[str]:
        """The contenders by accuracy, with incomplete ones last. Without labels, as they were given."""

        def standing(name: str) -> tuple[bool, float]:
            result = self.contenders[name]
            return result.complete, (result.accuracy.value or 0) if isinstance(result, Exam) else 0

        return sorted(self.contenders, key=standing, reverse=True) if self.labelled else list(self.contenders)

    @property
    def worse(self) -> list[str]:
        """The contenders that are significantly worse than the first."""
        against_first = self.pairs[: len(self.contenders) - 1]
        return [p.b for p in against_first if p.gain and p.gain.settled and (p.gain.accuracy_difference.value or 0) < 0]

    @property
    def passed(self) -> bool:
        return self.complete and not (self.fail_if_worse and self.worse)

    @property
    def exit_status(self) -> int:
        return REFUSED if self.complete and not self.passed else super().exit_status

    @property
    def top_pair(self) -> Pair:
        """The best contender and the runner-up."""
        return next(each for each in self.pairs if {each.a, each.b} == set(self.ranking[:2]))

    @property
    def conclusion(self) -> str:
        top = self.top_pair
        if top.gain:
            return top.gain.sentence(top.a, top.b)
        agreement = f"{top.a} and {top.b} agree within one point on {top.within_one}"
        return f"Cannot tell which is better without labels; {agreement}."

    def figures(self) -> dict[str, Any]:
        return {
            "conclusion": self.conclusion,
            "fail_if_worse": self.fail_if_worse,
            "passed": self.passed,
            "contenders": self.records(),
            **({"exams": self.exams} if self.labelled else {}),
            "pairs": self.pairs,
            "calls": self.calls,
        }

    def records(self) -> list[dict[str, Any]]:
        lines = []
        for name in self.ranking:
            result = self.contenders[name]
            line: dict[str, Any] = {"name": name, "judge": result.signature.judge, "rubric": result.signature.rubric}
            if isinstance(result, Exam):
                line |= {
                    "accuracy": result.accuracy,
                    "balanced_accuracy": result.balanced_accuracy,
                    "kappa": result.kappa,
                }
            line |= {"invalid_rate": result.invalid_rate, "latency": result.scored.latency}
            lines.append(line | {"cost_per_1000": result.scored.cost_per_1000, "complete": result.complete})
        return lines

    def metrics(self) -> dict[str, Any]:
        top = self.top_pair
        gain = {"accuracy_difference": top.gain.accuracy_difference, "p_value": top.gain.p_holm} if top.gain else {}
        return {"within_one": top.within_one, **gain}

    def report(self) -> Report:
        top = self.top_pair
        blocks: list[Block] = []
        states = [result.state_notes() for result in self.contenders.values()]
        if all(state == states[0] for state in states):
            blocks += states[0]
        else:
            blocks += [note for name, result in self.contenders.items() for note in result.state_notes(f"{name}: ")]
        if self.labelled:
            accuracy = {line["name"]: line["accuracy"] for line in self.records()}
            baselines = self.exams[-1].baselines
            best = {
                n: baselines[n]
                for n in sorted(baselines, key=lambda n: -(baselines[n].value or 0))[:1]
                if n not in accuracy
            }
            blocks.append(Intervals("Accuracy", accuracy | best, muted=list(best)))
        blocks += [
            Table(
                "Contenders", [{_HEADERS[k]: v for k, v in line.items() if k in _HEADERS} for line in self.records()]
            ),
            Table("Accuracy of b against a", [line for each in self.pairs for line in _gain_line(each)]),
            Table("Agreement, on the items that both models scored", [_agreement_line(each) for each in self.pairs]),
            Scatter("Totals, judge against judge", (top.a, top.b), top.totals if top.mean_abs_diff.value else []),
            Intervals(
                f"Scores of {top.b} minus {top.a}", top.bias if any(e.value for e in top.bias.values()) else {}, None
            ),
            Table(
                f"{top.a} (a) and {top.b} (b) disagree on {top.disagreement_count:,} items. The largest",
                list(map(_brief, top.disagreements)),
                most=3,
            ),
            *(Note(text, "warning") for text in self._redefinitions()),
        ]
        if self.fail_if_worse and self.worse:
            blocks.append(Note(f"The gate FAILS: {listing(self.worse)} is worse than {self.pairs[0].a}.", "warning"))
        return Report(f"Comparison on {self.signature.data}", [*blocks, Note(self.conclusion, "answer")])

    def _redefinitions(self) -> list[str]:
        rubric = {name: result.signature.rubric for name, result in self.contenders.items()}
        changes = {
            (*sorted((rubric[p.a], rubric[p.b])), listing(p.redefined_buckets)): 0
            for p in self.pairs
            if p.redefined_buckets
        }
        return [
            f"{a} and {b} define {buckets} differently, so part of a gap may come from the definition."
            for a, b, buckets in changes
        ]


def _names(results: Sequence[Scores], by_judge: bool, by_rubric: bool) -> list[str]:
    """What sets each contender apart, with a number where that is not enough."""
    shown = ["judge"] * (by_judge or not by_rubric) + ["rubric"] * by_rubric
    return numbered(" / ".join(getattr(result.signature, part) for part in shown) for result in results)


def _gain_line(each: Pair) -> list[dict[str, object]]:
    if not (gain := each.gain):
        return []

    def count(outcome: str) -> str:
        by_code = len(gain.by_scorer["prefiltered"][outcome])
        return f"{len(getattr(gain, outcome))}" + (f" ({by_code} prefiltered)" if by_code else "")

    line = {"a": each.a, "b": each.b, "b - a": gain.accuracy_difference, "after Holm": p_text(gain.p_holm)}
    return [{**line, "fixed": count("fixed"), "broken": count("broken"), "left out": each.excluded["accuracy"]}]


def _agreement_line(each: Pair) -> dict[str, object]:
    figures = {"within one": each.within_one, "low verdicts": each.low_verdict_agreement}
    figures |= {"mean abs diff": each.mean_abs_diff, "kappa": each.kappa}
    return {"a": each.a, "b": each.b, **figures, "left out": each.excluded["agreement"]}


def _brief(entry: dict[str, Any]) -> dict[str, object]:
    sides = {s: f"{entry[f'{s}_verdict']} ({entry[f'{s}_total']:.3g}). {entry[f'{s}_rationale']}" for s in "ab"}
    return {name: value for name, value in entry.items() if name[:2] not in ("a_", "b_")} | sides
