"""Two contenders on the same items: how far they agree, and with labels, which is better."""

from collections import Counter
from dataclasses import dataclass, fields
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from judgelab import stats
from judgelab.rubric.rules import low_quality
from judgelab.scoring.scored import Row, typical
from judgelab.stats import Estimate
from judgelab.studies.exam import Exam
from judgelab.studies.score import Scores

SIGNIFICANT = 0.05
_WORTH_FINDING = 0.05  # the gap to plan for when none was seen
_Key = tuple[str, int]


@dataclass(frozen=True)
class Gain:
    """b against a, on the labelled items that both answered."""

    accuracy_difference: Estimate
    p_value: float
    fixed: list[str]
    broken: list[str]
    by_scorer: dict[str, dict[str, list[str]]]  # prefiltered or model_scored -> fixed or broken -> ids
    items_needed: int
    p_holm: float = 1.0  # corrected for the number of pairs in the comparison

    @property
    def settled(self) -> bool:
        return is_real(self.accuracy_difference, self.p_holm)

    def sentence(self, a: str, b: str) -> str:
        gap = self.accuracy_difference
        if gap.value is None or gap.low is None or gap.high is None:
            return f"Cannot tell {a} from {b}: {gap.reason}."
        if self.settled:
            sign, winner, loser = (1, b, a) if gap.value > 0 else (-1, a, b)
            return f"{winner} is better than {loser} by {points(gap, sign)}, {p_text(self.p_holm)}."
        more = f"about {self.items_needed:,}" if self.items_needed > gap.n else "more"
        goal = "settle it" if gap.value else f"detect a gap of {100 * _WORTH_FINDING:.0f} points"
        within = f"[{100 * gap.low:z.1f}, {100 * gap.high:z.1f}]"
        return f"Cannot tell: the gap of {b} over {a} is within {within} points; {more} items would {goal}."


def is_real(gap: Estimate, p_value: float) -> bool:
    """The test and the interval can disagree at the margin. A claim needs both."""
    return p_value < SIGNIFICANT and gap.low is not None and gap.high is not None and not gap.low <= 0 <= gap.high


def points(gap: Estimate, sign: int = 1) -> str:
    value, *bounds = (100 * sign * number for number in (gap.value, gap.low, gap.high) if number is not None)
    return f"{value:z.1f} points" + (f" [{min(bounds):z.1f}, {max(bounds):z.1f}]" if bounds else "")


def p_text(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"


@dataclass(frozen=True)
class Pair:
    """Agreement is measured on the items that both models scored. Differences are b minus a."""

    a: str
    b: str
    within_one: Estimate
    low_verdict_agreement: Estimate
    mean_abs_diff: Estimate
    kappa: Estimate
    bias: dict[str, Estimate]
    excluded: dict[str, int]
    redefined_buckets: list[str]
    disagreement_count: int  # another verdict, or totals over a point apart
    disagreements: list[dict[str, Any]]  # the largest
    totals: list[tuple[float, float]]
    gain: Gain | None

    def to_dict(self) -> dict[str, Any]:
        def plain(part: Any) -> dict[str, Any]:
            values = {field.name: getattr(part, field.name) for field in fields(part)}
            return {name: v.to_dict() if isinstance(v, Estimate) else v for name, v in values.items()}

        own = {name: value for name, value in plain(self).items() if name not in ("totals", "gain")}
        bias = {axis: estimate.to_dict() for axis, estimate in self.bias.items()}
        return {**own, "bias": bias, **(plain(self.gain) if self.gain else {})}


class _Judged(NamedTuple):
    """An item's model-scored repeats as one: mean scores, and the commonest verdict with its rationale."""

    row: Row
    total: float
    scores: dict[str, float]


def _keyed(result: Scores) -> dict[_Key, list[Row]]:
    """Items by their texts, so that runs on a renumbered or a grown file still meet."""
    seen: Counter[str] = Counter()
    keyed = {}
    for rows in result.scored.by_item:
        texts = rows[0].item.hash
        keyed[texts, seen[texts]] = list(rows)
        seen[texts] += 1
    return keyed


def _judged(rows: list[Row]) -> _Judged | None:
    ok = [row for row in rows if row.answer.status == "ok"]
    if not ok:
        return None
    scores = [row.answer.scores or {} for row in ok]
    means = dict(scores[0]) if len(ok) == 1 else {axis: fmean(each[axis] for each in scores) for axis in scores[0]}
    return _Judged(typical(ok), fmean([row.total or 0 for row in ok]), means)


def pair(a_name: str, a: Scores, b_name: str, b: Scores) -> Pair:
    seed, first, second = a.signature.seed, a.scored.rubric, b.scored.rubric
    a_rows, b_rows = _keyed(a), _keyed(b)
    shared = [(rows, b_rows[key]) for key, rows in a_rows.items() if key in b_rows]
    both = [(x, y) for left, right in shared if (x := _judged(left)) and (y := _judged(right))]
    groups = [x.row.item.group for x, _ in both]
    gaps = np.round([y.total - x.total for x, y in both], 9)  # 7.1 - 6.1 is within one point
    low_a, low_b = low_quality(first), low_quality(second)
    lows = [(x.row.verdict in low_a) == (y.row.verdict in low_b) for x, y in both]
    other_scale = None if first.scale == second.scale else Estimate.undefined("the two rubrics have different scales")
    axes = [] if other_scale else [axis for axis in first.axes if axis in second.axes]
    differing = [(x, y) for x, y in both if x.row.verdict != y.row.verdict or abs(y.total - x.total) > 1]
    differing.sort(key=lambda xy: (xy[0].row.verdict == xy[1].row.verdict, -abs(xy[1].total - xy[0].total)))
    gain = _gain(a, b, shared) if isinstance(a, Exam) and isinstance(b, Exam) else None
    size = len(a_rows.keys() | b_rows.keys())
    return Pair(
        a_name,
        b_name,
        within_one=other_scale or stats.proportion(np.abs(gaps) <= 1, groups),
        low_verdict_agreement=stats.proportion(lows, groups)
        if low_a and low_b
        else Estimate.undefined("a rubric names no low_verdicts"),
        mean_abs_diff=other_scale or stats.mean(np.abs(gaps), groups, limits=(0, np.inf), seed=seed),
        kappa=stats.kappa([x.row.verdict for x, _ in both], [y.row.verdict for _, y in both], groups, seed=seed),
        bias={axis: stats.mean([y.scores[axis] - x.scores[axis] for x, y in both], groups, seed=seed) for axis in axes},
        excluded={"agreement": size - len(both), **({"accuracy": size - gain.accuracy_difference.n} if gain else {})},
        redefined_buckets=[
            name
            for name, old in first.buckets.items()
            if (new := second.buckets.get(name))
            and (set(old.expect), old.direction) != (set(new.expect), new.direction)
            and any(name in rows[0].item.buckets for rows, _ in shared)
        ],
        disagreement_count=len(differing),
        disagreements=[
            {"id": x.row.item.id, **x.row.item.fields}
            | {"a_verdict": x.row.verdict, "a_total": x.total, "a_rationale": x.row.reasons}
            | {"b_verdict": y.row.verdict, "b_total": y.total, "b_rationale": y.row.reasons}
            for x, y in differing[:20]
        ],
        totals=[(x.total, y.total) for x, y in both],
        gain=gain,
    )


def _gain(a: Exam, b: Exam, shared: list[tuple[list[Row], list[Row]]]) -> Gain:
    a_hits, b_hits = (dict(zip((i.id for i in e.marks.items), e.marks.hits, strict=True)) for e in (a, b))
    items = [
        (x, y)
        for (x, *_), (y, *_) in shared
        if x.item.id in a_hits and y.item.id in b_hits and x.item.label == y.item.label
    ]
    before, after = (np.array([a_hits[x.item.id] for x, _ in items]), np.array([b_hits[y.item.id] for _, y in items]))
    groups, seed = [x.item.group for x, _ in items], a.signature.seed
    changes = after - before
    moved: dict[str, list[str]] = {"fixed": [], "broken": []}
    by_scorer: dict[str, dict[str, list[str]]] = {
        n: {"fixed": [], "broken": []} for n in ("prefiltered", "model_scored")
    }
    for (x, y), change in zip(items, changes, strict=True):
        if change:
            outcome = "fixed" if change > 0 else "broken"
            moved[outcome].append(y.item.id)
            by_code = x.answer.status == y.answer.status == "prefiltered"
            by_scorer["prefiltered" if by_code else "model_scored"][outcome].append(y.item.id)
    gap = stats.paired_difference(before, after, groups, seed=seed)
    target = abs(gap.value or _WORTH_FINDING)
    discordance = max(float(np.abs(changes).mean()), target) if gap.value else None
    needed = stats.items_needed(target, discordance=discordance, design_effect=stats.design_effect(changes, groups))
    p_value = stats.sign_flip_test(changes, groups, seed=seed)
    return Gain(gap, p_value, moved["fixed"], moved["broken"], by_scorer, needed)
