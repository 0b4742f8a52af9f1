"""Means of numbers, and the difference between two judges on the same items."""

import numpy as np
from numpy.typing import ArrayLike

from judgelab.stats import bootstrap
from judgelab.stats.arrays import Floats, Groups, as_hits, as_numbers, group_codes, require_same_length
from judgelab.stats.estimate import NO_ITEMS, Estimate


def mean(
    values: ArrayLike,
    groups: Groups = None,
    *,
    limits: tuple[float, float] = (-np.inf, np.inf),
    seed: int = 0,
) -> Estimate:
    """The mean of numbers. Constant values give no width. The interval is cut at `limits`."""
    numbers = as_numbers(values, "values")
    codes = group_codes(groups, len(numbers))
    if len(numbers) == 0:
        return Estimate.undefined(NO_ITEMS, method=bootstrap.METHOD)
    rows = numbers[:, None]
    pseudo = bootstrap.PseudoItems(rows.min(keepdims=True), rows.max(keepdims=True), weight=0.3)
    return bootstrap.interval(_weighted_mean, rows, codes, seed=seed, pseudo=pseudo, limits=limits, bounded=False)


def paired_difference(a: ArrayLike, b: ArrayLike, groups: Groups = None, *, seed: int = 0) -> Estimate:
    """The accuracy of b minus that of a, from their hits on the same items."""
    first, second = as_hits(a, "a"), as_hits(b, "b")
    require_same_length(a=first, b=second)
    codes = group_codes(groups, len(first))
    if len(first) == 0:
        return Estimate.undefined(NO_ITEMS, method=bootstrap.METHOD)
    # With a weight of 1, the interval on single items leaves out 0 just when McNemar's exact test rejects.
    pseudo = bootstrap.PseudoItems(worst=np.array([[-1.0]]), best=np.array([[1.0]]), weight=1.0)
    rows = (second - first)[:, None]
    return bootstrap.interval(_weighted_mean, rows, codes, seed=seed, pseudo=pseudo, limits=(-1, 1), percent=True)


def _weighted_mean(cells: Floats, weights: Floats) -> Floats:
    return np.asarray(cells[:, 0] @ weights / weights.sum(axis=0))
