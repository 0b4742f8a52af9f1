"""Do the judges rate as the humans do?"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from judgelab import stats
from judgelab.data import workspace
from judgelab.data.items import digest
from judgelab.data.ratings import read_ratings
from judgelab.data.tables import Source
from judgelab.errors import InputError
from judgelab.report.blocks import Block, Intervals, Note, Report, Table
from judgelab.scoring import guard
from judgelab.scoring.intake import masked
from judgelab.scoring.scored import Signature
from judgelab.studies.rated_axis import RatedAxis, order_figures
from judgelab.studies.result import Result
from judgelab.studies.score import Scores
from judgelab.studies.session import Options, Session

_COMPARABLE = 0.9  # of the widest coverage


def agree(
    *ratings: "Source | Scores | Sequence[Source | Scores]",
    epsilon: float = 0.2,
    humans: Sequence[str] = (),
    judges: Sequence[str] = (),
    **options: Unpack[Options],
) -> "Agreement":
    """Hold judges against humans, on any number of ratings tables, score files and scoring results.

    `humans` or `judges` names the raters of a table with no `kind`. `epsilon` is the head start that a
    judge gets in the alternative annotator test, for being cheaper than a person.
    """
    if not 0 <= epsilon < 1:
        raise InputError("--epsilon is from 0 to 1; 0.2 suits experts, 0.1 crowd workers")
    session = Session(options)
    given: list[Any] = [part for each in ratings for part in (each if _is_several(each) else [each])]  # type: ignore[union-attr]
    if not given:
        raise InputError("name at least one table of ratings")
    sources = [list(each.scored.records()) if isinstance(each, Scores) else each for each in given]
    table = read_ratings(sources, session.reading, humans, judges, item_name=masked)
    names = map(_name, given)
    return session.log(Agreement(table, guard.redact(", ".join(dict.fromkeys(names))), epsilon, session.seed))


def _name(given: object) -> str:
    if isinstance(given, Scores):
        return given.signature.data
    return workspace.stem(Path(given)) if isinstance(given, str | os.PathLike) else "data"


def _is_several(given: object) -> bool:
    return isinstance(given, list | tuple) and not any(isinstance(part, dict) for part in given)


class Agreement(Result):
    kind = "agree"

    def __init__(self, ratings: pd.DataFrame, name: str, epsilon: float, seed: int) -> None:
        shown = pd.util.hash_pandas_object(ratings[["item", "rater", "axis", "order", "score"]], index=False)
        for column in ("rater", "slice", "axis"):  # a rater may be named by an email address
            ratings = ratings.assign(**{column: ratings[column].map({n: masked(n) for n in ratings[column].unique()})})
        judges = list(ratings.loc[ratings["kind"] == "judge", "rater"].unique())
        super().__init__(Signature(", ".join(judges), data=name, data_hash=digest([str(shown.sum())])[:12], seed=seed))
        items, names = pd.factorize(ratings["item"], sort=True)
        ratings = ratings.assign(item=items).sort_values("kind", ascending=False, kind="stable")  # humans first
        own = pd.Series("item " + names)
        stated = ratings[ratings["group"] != ""].groupby("item")["group"].first().reindex(own.index)
        groups = pd.Series(pd.factorize(stated.fillna(own), sort=True)[0])
        axes = {str(axis): RatedAxis.of(rows, groups) for axis, rows in ratings.groupby("axis", sort=False)}
        self.epsilon = epsilon
        self._who = "reference raters" if ratings["reference"].any() else "humans"
        self.humans: dict[str, Any] = {
            "raters": list(dict.fromkeys(human for axis in axes.values() for human in axis.humans)),
            "axes": {name: self._ceiling(axis) for name, axis in axes.items()},
        }
        self.judges: dict[str, dict[str, Any]] = {judge: self._judge(judge, axes) for judge in judges}
        choices = ratings[(ratings["order"] != "") & (ratings["kind"] == "judge")]
        if len(choices):
            slices = ratings[ratings["slice"] != ""].groupby("item")["slice"].first()
            self._add_orders(
                choices.assign(cluster=choices["item"].map(groups), slice=choices["item"].map(slices)), axes
            )

    def _ceiling(self, axis: RatedAxis) -> dict[str, Any]:
        matrix = axis.matrix[axis.humans]
        level: Any = "interval" if axis.numeric else "nominal"
        alpha = stats.krippendorff_alpha(
            matrix.to_numpy(float), axis.groups.to_numpy(), level=level, seed=self.signature.seed
        )
        return {"alpha": alpha, "level": level, "ties": int((matrix.notna().any(axis=1) & axis.reference.isna()).sum())}

    def _judge(self, judge: str, axes: dict[str, RatedAxis]) -> dict[str, Any]:
        rated = {name: axis for name, axis in axes.items() if judge in axis.matrix}
        numeric = any(axis.numeric for axis in rated.values())
        pooled = pd.concat([axis.matrix[[judge, *axis.humans]] for axis in rated.values() if axis.numeric == numeric])
        humans = pooled.drop(columns=judge).to_numpy(float)
        wanted = [axis.matrix[judge][axis.reference.notna()] for axis in rated.values()]
        return {
            "coverage": sum(int(each.count()) for each in wanted) / max(1, sum(map(len, wanted))),
            "axes": {name: axis.against_humans(judge, self.signature.seed) for name, axis in rated.items()},
            "alt_test": stats.alt_test(pooled[judge].to_numpy(float), humans, numeric=numeric, epsilon=self.epsilon),
        }

    def _add_orders(self, choices: pd.DataFrame, axes: dict[str, RatedAxis]) -> None:
        parts = []
        for name, rows in choices.groupby("axis"):
            axis = axes[str(name)]
            wanted, given = rows["item"].map(axis.reference), rows["score"].map(axis.codes)
            parts.append(rows.assign(wanted=wanted, given=given, right=wanted == given))
        for judge, rows in pd.concat(parts).groupby("rater", sort=False):
            figures = self.judges[str(judge)]
            figures |= order_figures(rows)
            figures["coverage"] = float(rows["given"].notna().mean())
            figures["slices"] = {name: order_figures(part) for name, part in rows.groupby("slice", sort=False)}
            for name, part in rows[rows["wanted"].notna()].groupby("axis"):  # each order counts, and a blank is wrong
                kappa = stats.kappa(
                    *(part[c].fillna(-1).to_numpy() for c in ("wanted", "given", "cluster")), seed=self.signature.seed
                )
                figures["axes"][name] = {"kappa": kappa, "accuracy": order_figures(part)["accuracy"]}

    @property
    def conclusion(self) -> str:
        means = {judge: self._closeness(judge) for judge in self.judges}
        # A judge that rated only the items it found easy is not to be ranked above one that rated them all.
        enough = _COMPARABLE * max((figures["coverage"] for figures in self.judges.values()), default=0)
        covering = (judge for judge, figures in self.judges.items() if 0 < figures["coverage"] >= enough)
        known = {judge: value for judge in covering if (value := means[judge]) is not None}
        if not known:
            return f"No judge could be held against the {self._who}; their agreement with each other is above."
        best = max(sorted(known), key=lambda judge: known[judge])
        tested = {judge: figures["alt_test"].passed for judge, figures in self.judges.items()}
        passing = " and ".join(judge for judge, passed in tested.items() if passed)
        sentence = f"{best} is closest to the {self._who}, with a mean {self._measure} of {known[best]:.2f}"
        if (coverage := self.judges[best]["coverage"]) < _COMPARABLE:
            sentence += f" on the {coverage:.0%} of their items that it rated"
        if set(tested.values()) == {None}:
            return f"{sentence}."
        return f"{sentence}; {passing or 'no judge'} passed the alternative annotator test at epsilon {self.epsilon:g}."

    @property
    def _measure(self) -> str:
        return "spearman" if any(axis["level"] == "interval" for axis in self.humans["axes"].values()) else "kappa"

    def _closeness(self, judge: str) -> float | None:
        estimates = [axis[self._measure] for axis in self.judges[judge]["axes"].values() if self._measure in axis]
        values = [estimate.value for estimate in estimates if estimate.value is not None]
        return sum(values) / len(values) if values else None

    def figures(self) -> dict[str, Any]:
        return {"humans": self.humans, "judges": self.judges, "epsilon": self.epsilon, "conclusion": self.conclusion}

    def records(self) -> list[dict[str, Any]]:
        return [{"judge": j, "axis": name, **axis} for j, f in self.judges.items() for name, axis in f["axes"].items()]

    def metrics(self) -> dict[str, Any]:
        alphas = {f"alpha/{name}": axis["alpha"].value for name, axis in self.humans["axes"].items()}
        return alphas | {f"{self._measure}/{judge}": self._closeness(judge) for judge in self.judges}

    def report(self) -> Report:
        ceiling = {name: axis["alpha"] for name, axis in self.humans["axes"].items()}
        blocks: list[Block] = [Note(f"Held against: {', '.join(self.humans['raters'][:20])}", "quiet")]
        for judge, figures in self.judges.items():
            if figures["coverage"] < 1 and "slices" not in figures:  # in both orders, a blank counts as wrong
                gap = f"{judge} has no rating for {1 - figures['coverage']:.1%} of what the {self._who} rated"
                blocks.append(Note(f"{gap}; its figures leave those out.", "warning"))
        for name, alpha in ceiling.items():
            lines = {r["judge"]: r.get("spearman", r["kappa"]) for r in self.records() if r["axis"] == name}
            measure = "Spearman" if self.humans["axes"][name]["level"] == "interval" else "kappa"
            among = f"{self._who}' alpha"
            lowest = min((e.low or e.value or 0 for e in (*lines.values(), alpha)), default=0)
            blocks.append(
                Intervals(f"{name}: {measure}", lines | {among: alpha}, (max(-1, min(0, lowest)), 1), [among])
            )
            if ties := self.humans["axes"][name]["ties"]:
                blocks.append(Note(f"{ties:,} items are left out: the {self._who} tie on them.", "warning"))
        orders = ("accuracy", "order_agreement", "first_shown_share")
        tests = {judge: figures["alt_test"] for judge, figures in self.judges.items()}
        blocks += [
            Table("Each judge and axis", [{k: v for k, v in r.items() if k != "spearman"} for r in self.records()]),
            Table(
                "In both orders",
                [{"judge": j, **{n: f[n] for n in orders}} for j, f in self.judges.items() if "slices" in f],
            ),
            Table(
                f"Alternative annotator test: can the judge stand in for one of the {self._who}?",
                [
                    {"judge": judge, "winning rate": test.winning_rate, "advantage": test.advantage_probability}
                    | {f"mean {self._measure}": self._closeness(judge), "passes": "yes" if test.passed else "no"}
                    for judge, test in tests.items()
                    if test.passed is not None
                ],
            ),
            *(
                Note(f"No alternative annotator test: {r}.", "quiet")
                for r in dict.fromkeys(t.reason for t in tests.values())
                if r
            ),
        ]
        return Report(f"Judges against {self._who}: {self.signature.data}", [*blocks, Note(self.conclusion, "answer")])
