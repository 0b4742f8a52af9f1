"""Shares of items that are right."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from judgelab.stats import bootstrap
from judgelab.stats.arrays import (
    Codes,
    Floats,
    Groups,
    as_hits,
    as_numbers,
    distinct_rows,
    encode,
    group_codes,
    group_count,
    require_same_length,
    totals,
)
from judgelab.stats.estimate import NO_ITEMS, ONE_GROUP, TAIL, Estimate, Z

# How many groups' worth of evidence it takes to give up half the belief that a group's items all go together.
DOUBT = 1.5
# At these n, Wilson's exact coverage dips under 92% at some rate from 0.05 to 0.95, which a wider z mends.
SHORT_SIZES = frozenset([*range(21), *range(35, 39)])
WIDER_Z = 2.05


def proportion(hits: ArrayLike, groups: Groups = None) -> Estimate:
    """The mean of `hits` (booleans, or fractions from 0 to 1) with a Wilson interval on an effective n."""
    method = "wilson"
    values = as_hits(hits)
    n = len(values)
    codes = group_codes(groups, n)
    if n == 0:
        return Estimate.undefined(NO_ITEMS, method=method)
    share = float(values.mean())
    if n > 1 and group_count(codes) == 1:
        return Estimate(share, None, None, n, method, ONE_GROUP, percent=True)
    effective = _effective_n(values, codes)
    low, high = _lower_bound(share, effective), 1 - _lower_bound(1 - share, effective)
    return Estimate(share, low, high, n, method, percent=True)


def bootstrap_proportion(hits: ArrayLike, groups: Groups = None, *, seed: int = 0) -> Estimate:
    """The plain percentile bootstrap over groups. It has no width when every item is right."""
    method = "percentile bootstrap"
    values = as_hits(hits)
    n = len(values)
    codes = group_codes(groups, n)
    if n == 0:
        return Estimate.undefined(NO_ITEMS, method=method)
    share = float(values.mean())
    if group_count(codes) == 1:
        return Estimate(share, None, None, n, method, ONE_GROUP, percent=True)

    rng = np.random.default_rng(seed)
    kinds, counts = _kinds_of_group(values, codes)
    if len(kinds) > bootstrap.MAX_BLOCKS:
        kinds, counts = _kinds_of_group(values, bootstrap.pooled(codes, rng))
    drawn = rng.multinomial(counts.sum(), counts / counts.sum(), bootstrap.RESAMPLES)
    right, size = (drawn @ kinds).T
    low, high = np.quantile(right / size, [TAIL, 1 - TAIL]).tolist()
    return Estimate(share, min(low, share), max(high, share), n, method, percent=True)


def balanced_accuracy(hits: ArrayLike, labels: Collection[Any], groups: Groups = None, *, seed: int = 0) -> Estimate:
    """The mean over labels of each label's accuracy."""
    values = as_hits(hits)
    require_same_length(hits=values, labels=labels)
    codes = group_codes(groups, len(values))
    names, label_codes = encode(labels, "labels")
    if not names:
        return Estimate.undefined(NO_ITEMS, method=bootstrap.METHOD)

    def statistic(cells: Floats, weights: Floats) -> Floats:
        label = cells[:, 1].astype(np.intp)
        accuracies = totals(weights * cells[:, :1], label, len(names)) / totals(weights, label, len(names))
        return np.asarray(accuracies.mean(axis=0))

    misses, rights = (np.array([(hit, label) for label in range(len(names))]) for hit in (0.0, 1.0))
    pseudo = bootstrap.PseudoItems(misses, rights, weight=1.0)
    rows = np.column_stack([values, label_codes])
    return bootstrap.interval(statistic, rows, codes, seed=seed, pseudo=pseudo, limits=(0, 1), percent=True)


def design_effect(values: ArrayLike, groups: Groups) -> float:
    """How many times the groups inflate the variance of the mean (Kish, 1965); at least 1."""
    numbers = as_numbers(values, "values")
    codes = group_codes(groups, len(numbers))
    if group_count(codes) in (1, len(numbers)) or np.ptp(numbers) == 0:
        return 1.0
    return _variance_ratio(numbers, codes, float(numbers.var()))


def _variance_ratio(values: Floats, groups: Codes, item_variance: float) -> float:
    n = len(values)
    residuals = np.bincount(groups, values - values.mean())
    # A large group pulls the mean its way, which hides part of its residual (Bell and McCaffrey, 2002).
    between = np.sum(residuals**2 / (1 - np.bincount(groups) / n))
    return float(np.clip(between / (item_variance * n**2 / (n - 1)), 1, _largest_design_effect(groups)))


def _largest_design_effect(groups: Codes) -> float:
    sizes = np.bincount(groups)
    return float(sizes @ sizes / len(groups))


def _effective_n(hits: Floats, groups: Codes) -> float:
    """n over the design effect, and less again where the groups are few (after Korn and Graubard, 1998)."""
    n = len(hits)
    largest = _largest_design_effect(groups)
    if largest == 1:
        return n
    from scipy.special import stdtrit

    few_groups = stdtrit(n - 1, TAIL) / stdtrit(max(1, n / largest - 1), TAIL)
    return float(n * few_groups / _cautious_design_effect(hits, groups, largest))


def _cautious_design_effect(hits: Floats, groups: Codes, largest: float) -> float:
    """Only sizeable groups that hold the rarer outcome show how much items go together. The fewer they are,
    the nearer the design effect stays to `largest`, that of groups whose items all go the same way."""
    share = float(hits.mean())
    if share in (0, 1):
        return largest
    measured = _variance_ratio(hits, groups, share * (1 - share))
    sizeable = np.minimum((np.bincount(groups) - 1) / (largest - 1), 1)
    evidence = min(np.minimum(np.bincount(groups, outcome), 1) @ sizeable for outcome in (hits, 1 - hits))
    return float(measured * (largest / measured) ** (DOUBT / (DOUBT + evidence)))


def _lower_bound(share: float, n: float) -> float:
    count = share * n
    if count == 0:
        return 0.0
    z = WIDER_Z if round(n) in SHORT_SIZES else Z
    wilson = (count + z**2 / 2 - z * np.sqrt(count * (1 - share) + z**2 / 4)) / (n + z**2)
    if round(count) > (2 if n <= 50 else 3):
        return float(wilson)
    # Wilson's bound is too high at the first few counts; Brown, Cai and DasGupta (2001) use Poisson's there.
    from scipy.special import gammaincinv

    return float(max(0, min(wilson, gammaincinv(count, 2 * TAIL) / n)))


def _kinds_of_group(hits: Floats, groups: Codes) -> tuple[Floats, Codes]:
    """The distinct (hits, size) among the groups, and how many groups have each."""
    kinds, kind_codes = distinct_rows(np.column_stack([np.bincount(groups, hits), np.bincount(groups)]))
    return kinds, np.bincount(kind_codes)
