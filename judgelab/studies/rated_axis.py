"""One axis of a ratings table: what the humans say, and how near a judge comes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from judgelab import stats
from judgelab.stats import Estimate


@dataclass(frozen=True)
class RatedAxis:
    """One axis as an items x raters matrix. Categories are numbered, and a gap is NaN."""

    matrix: pd.DataFrame
    humans: list[str]
    numeric: bool
    groups: "pd.Series[int]"
    reference: "pd.Series[float]"  # the humans' mean or majority; NaN where they tie
    codes: dict[str, float]

    @classmethod
    def of(cls, rows: pd.DataFrame, groups: "pd.Series[int]") -> "RatedAxis":
        numeric = bool(rows["value"].notna().any())
        codes = {score: float(n) for n, score in enumerate(sorted(set(rows["score"].unique()) - {""}))}
        humans = list(rows.loc[rows["kind"] == "human", "rater"].unique())
        if numeric:
            matrix = rows.groupby(["item", "rater"])["value"].mean().unstack()
            reference = matrix[humans].mean(axis=1)
        else:
            matrix = _majority(rows.assign(value=rows["score"].map(codes)), ["item", "rater"]).unstack()
            matrix = matrix.reindex(index=rows["item"].unique(), columns=rows["rater"].unique())
            votes = matrix[humans].rename_axis("item").melt(ignore_index=False).reset_index()
            reference = _majority(votes, ["item"]).reindex(matrix.index)
        return cls(matrix, humans, numeric, groups.reindex(matrix.index), reference, codes)

    def against_humans(self, judge: str, seed: int) -> dict[str, Estimate]:
        both = self.matrix[judge].notna() & self.reference.notna()
        given, wanted, groups = (
            series[both].to_numpy() for series in (self.matrix[judge], self.reference, self.groups)
        )
        if not self.numeric:
            return {
                "kappa": stats.kappa(wanted, given, groups, seed=seed),
                "accuracy": stats.proportion(given == wanted, groups),
            }
        given, wanted = given.round(9), wanted.round(9)  # equal means must tie, whatever the order of adding
        return {
            "spearman": stats.spearman(given, wanted, groups, seed=seed),
            "kendall": stats.kendall(given, wanted, groups, seed=seed),
            "bias": stats.mean(given - wanted, groups, seed=seed),
            "kappa": stats.kappa(wanted, given, groups, weights="quadratic", seed=seed),
            "accuracy": stats.proportion(np.abs(given - wanted).round(9) <= 0.5, groups),
        }


def _majority(rows: pd.DataFrame, by: list[str]) -> "pd.Series[float]":
    """The commonest value. An even split has none: list order decides nothing."""
    votes = rows.groupby([*by, "value"]).size().rename("n").reset_index()
    leading = votes[votes["n"] == votes.groupby(by)["n"].transform("max")]
    return leading.drop_duplicates(by, keep=False).set_index(by)["value"]


def order_figures(rows: pd.DataFrame) -> dict[str, Estimate]:
    """For choices made in both orders, as Zeng et al. (2024) count them: a blank is wrong, and two blanks agree."""

    def by_item(part: pd.DataFrame, column: str) -> Estimate:
        means = part.groupby("item").agg(hit=(column, "mean"), group=("cluster", "first"))
        return stats.proportion(means["hit"].to_numpy(float), means["group"].to_numpy())

    asked = ["item", "axis", "repeat"]
    ab, ba = (rows[rows["order"] == order] for order in ("ab", "ba"))
    twice = ab.merge(ba[[*asked, "score"]], on=asked)
    chosen = rows[rows["score"].isin(["1", "2", "a", "b"])]
    first = chosen["score"].isin(["1", "a"]) == (chosen["order"] == "ab")
    return {
        "accuracy": by_item(rows[rows["wanted"].notna()], "right"),
        "order_agreement": by_item(twice.assign(same=twice["score_x"] == twice["score_y"]), "same"),
        "first_shown_share": stats.proportion(first.to_numpy(), chosen["cluster"].to_numpy()),
    }
