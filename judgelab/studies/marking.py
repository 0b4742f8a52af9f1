"""Holding verdicts against labels."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from judgelab import stats
from judgelab.data.items import Item
from judgelab.judges.baselines import ConstantJudge, EditsJudge, has_edits
from judgelab.rubric import Rubric
from judgelab.rubric.rules import right
from judgelab.scoring.intake import Intake, is_unchanged
from judgelab.scoring.pipeline import rate_directly, rows_of
from judgelab.scoring.scored import Row, answered, vectors

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Marks:
    """The rows that count in an exam, each right or wrong. An invalid reply counts, as wrong."""

    rows: list[Row]
    right: NDArray[np.bool_]
    items: list[Item]
    owner: NDArray[np.intp]  # for each row, its place in `items`

    @classmethod
    def of(cls, rubric: Rubric, rows: Sequence[Row]) -> "Marks":
        counted = answered(rows)
        items = {row.item.id: row.item for row in counted}
        place = {item_id: n for n, item_id in enumerate(items)}
        hits = right(rubric, [row.item.label for row in counted], [row.verdict for row in counted])
        return cls(counted, hits, list(items.values()), np.array([place[r.item.id] for r in counted], dtype=np.intp))

    @cached_property
    def groups(self) -> NDArray[np.str_]:
        return np.array([item.group for item in self.items], dtype=str)

    @cached_property
    def hits(self) -> Floats:
        return self.per_item(self.right)

    def per_item(self, values: NDArray[np.bool_]) -> Floats:
        """With repeats, n is still the number of items: values are averaged within each."""
        size = len(self.items)
        return np.asarray(np.bincount(self.owner, values, size) / np.bincount(self.owner, minlength=size))

    def directional(self, rubric: Rubric) -> Floats:
        scored = vectors(rubric, self.rows)
        has_scores = np.array([bool(row.answer.scores) for row in self.rows], dtype=bool)
        labels = np.array([row.item.label for row in self.rows], dtype=str)[has_scores]
        passed = np.zeros(len(scored), dtype=bool)
        for label in set(labels.tolist()):
            passed |= (labels == label) & scored.points_to(label)
        has_scores[has_scores.copy()] = passed
        return self.per_item(has_scores)

    def shares(self, hits: Floats, part: Callable[[Item], str]) -> dict[str, stats.Estimate]:
        """A proportion for each part, such as each label."""
        places = defaultdict(list)
        for n, item in enumerate(self.items):
            if name := part(item):
                places[name].append(n)
        groups = self.groups
        return {name: stats.proportion(hits[at], groups[at]) for name, at in sorted(places.items())}


def best_constant(rubric: Rubric, labels: Sequence[str]) -> NDArray[np.bool_]:
    """The marks of a judge that always gives the one verdict that is most often right."""
    return max((right(rubric, labels, [verdict] * len(labels)) for verdict in rubric.verdict_names), key=np.sum)


def baselines(rubric: Rubric, items: Sequence[Item]) -> dict[str, stats.Estimate]:
    """The accuracy of judges with no model, on the same items."""
    intake = Intake(list(items), [is_unchanged(item, rubric) for item in items], {}, {}, 0)
    groups, labels = [item.group for item in items], [item.label for item in items]
    marks = {"majority": best_constant(rubric, labels)}
    for judge in (ConstantJudge(), EditsJudge()) if has_edits(rubric) else (ConstantJudge(),):
        rows = rows_of(rubric, intake, rate_directly(judge, rubric, intake))
        marks[judge.name] = right(rubric, labels, [row.verdict for row in rows])
    return {name: stats.proportion(hits, groups) for name, hits in marks.items()}
