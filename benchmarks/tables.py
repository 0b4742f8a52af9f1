"""Markdown for the figures and the targets."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

COST = ("Wall", "CPU", "Memory")
_RELATIONS = {"at least": operator.ge, "at most": operator.le, "under": operator.lt}


@dataclass(frozen=True)
class Target:
    name: str
    measured: float
    relation: str
    goal: float
    unit: str = "x"

    @property
    def met(self) -> bool:
        return _RELATIONS[self.relation](self.measured, self.goal)

    def cells(self) -> list[str]:
        goal = f"{self.relation} {self.goal:g}{self.unit}"
        return [self.name, f"{self.measured:.3g}{self.unit}", goal, "met" if self.met else "**missed**"]


def show(caption: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    print(caption, "", *(f"| {' | '.join(map(str, line))} |" for line in lines), "", sep="\n", flush=True)
