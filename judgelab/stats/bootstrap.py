"""The cluster bootstrap behind the intervals of means, differences, agreement and correlation.

Items with the same values form a cell, and a statistic is a function of the cells' weights, so its cost does
not grow with the items. A resample gives each group a random positive weight (Rubin, 1981). No group ever
drops out, so a statistic that is defined on the data is defined on every resample.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from judgelab.stats.arrays import Codes, Floats, distinct_rows, group_count, totals
from judgelab.stats.estimate import ONE_GROUP, TAIL, Estimate, Z

METHOD = "cluster bootstrap"
RESAMPLES = 2000
MAX_BLOCKS = 1000
CHUNK = 1_000_000  # numbers in one working array
MANY_CELLS = 5000
FEW_RESAMPLES = 200

# From cells (a row each) and their weights (cells x resamples) to one value for each resample.
Statistic = Callable[[Floats, Floats], Floats]


@dataclass(frozen=True)
class PseudoItems:
    """What a small sample may have missed. `worst` joins the data for the lower bound, `best` for the upper.

    Each side weighs `weight` items in all; for a proportion, 1 gives the Clopper-Pearson interval.
    """

    worst: Floats
    best: Floats
    weight: float


def interval(
    statistic: Statistic,
    rows: Floats,
    groups: Codes,
    *,
    seed: int,
    pseudo: PseudoItems,
    limits: tuple[float, float] = (-np.inf, np.inf),
    resamples: int = RESAMPLES,
    percent: bool = False,
    bounded: bool = True,
) -> Estimate:
    """The statistic of `rows`, one for each item, with its interval.

    `bounded` says that the pseudo-items span what is possible, and not just what was seen.
    """
    if resamples < 2:
        raise ValueError("resamples must be at least 2")
    cells, cell_codes = distinct_rows(rows)
    counts = np.bincount(cell_codes).astype(float)
    value = float(np.clip(statistic(cells, counts[:, None])[0], *limits))
    if group_count(groups) < 2:
        return Estimate(value, None, None, len(rows), METHOD, ONE_GROUP, percent)

    # So many cells make a resample dear, but also make the statistic normal, and a few then give its spread.
    is_large = len(cells) > MANY_CELLS and resamples == RESAMPLES
    rng = np.random.default_rng(seed)
    lower: list[Floats] = []
    upper: list[Floats] = []
    for weights in cell_weights(cell_codes, groups, FEW_RESAMPLES if is_large else resamples, rng):
        for side, extra in (lower, pseudo.worst), (upper, pseudo.best):
            extra_weights = pseudo_weights(pseudo.weight, (len(extra), weights.shape[1]), groups, rng)
            side.append(statistic(np.vstack([cells, extra]), np.vstack([weights, extra_weights])))

    lows, highs = np.concatenate(lower), np.concatenate(upper)
    if is_large:
        low, high = lows.mean() - Z * lows.std(), highs.mean() + Z * highs.std()
    else:
        low, high = np.quantile(lows, TAIL), np.quantile(highs, 1 - TAIL)
    stretch = stretch_beside_pseudo_items(groups) if bounded else few_groups_stretch(groups)
    low, high = stretched(value, low, high, stretch, limits)
    return Estimate(value, low, high, len(rows), METHOD, percent=percent)


def cell_weights(cells: Codes, groups: Codes, resamples: int, rng: np.random.Generator) -> Iterator[Floats]:
    """The weight of each cell in each resample, in chunks of cells x resamples."""
    n_cells = group_count(cells)
    if group_count(groups) == len(groups):
        # A sum of k exponential weights is one gamma draw.
        counts = np.bincount(cells)[:, None]
        for size in chunk_sizes(resamples, n_cells):
            yield rng.standard_gamma(counts, (n_cells, size))
        return

    blocks = pooled(groups, rng)
    n_blocks = group_count(blocks)
    if n_cells * n_blocks <= 4 * CHUNK:
        table = np.zeros((n_cells, n_blocks))
        np.add.at(table, (cells, blocks), 1)
        for size in chunk_sizes(resamples, max(n_cells, n_blocks)):
            yield table @ rng.standard_exponential((n_blocks, size))
    else:
        for size in chunk_sizes(resamples, len(cells)):
            yield totals(rng.standard_exponential((n_blocks, size))[blocks], cells, n_cells)


def pooled(groups: Codes, rng: np.random.Generator) -> Codes:
    """Deal very many groups at random into blocks, which are as independent as the groups and cost less."""
    if group_count(groups) <= MAX_BLOCKS:
        return groups
    return rng.permutation(group_count(groups))[groups] % MAX_BLOCKS


def chunk_sizes(resamples: int, numbers_each: int) -> list[int]:
    size = max(1, CHUNK // numbers_each)
    return [min(size, resamples - start) for start in range(0, resamples, size)]


def pseudo_weights(weight: float, shape: tuple[int, int], groups: Codes, rng: np.random.Generator) -> Floats:
    """Random weights for pseudo-items. A missed group may hold anything from one such item to nothing else,
    so the weights scale with the geometric mean of 1 and the size of a group."""
    scale = float(np.sqrt(len(groups) / group_count(groups)))
    return scale * rng.standard_gamma(weight / max(shape[0], 1), shape)


def few_groups_stretch(groups: Codes) -> float:
    """Student's interval over the bootstrap's, which is too narrow on few groups (Hesterberg, 2015)."""
    from scipy.special import stdtrit

    sizes = np.bincount(groups)
    count = max(2.0, len(groups) ** 2 / float(sizes @ sizes))  # uneven groups count for fewer (Kish, 1965)
    return float(stdtrit(count - 1, 1 - TAIL) / Z * np.sqrt((count + 1) / (count - 1)))


def stretch_beside_pseudo_items(groups: Codes) -> float:
    """Pseudo-items are all the allowance that single items need. The stretch comes back as groups grow."""
    return float(few_groups_stretch(groups) ** (1 - np.sqrt(group_count(groups) / len(groups))))


def stretched(
    value: float, low: float, high: float, stretch: float, limits: tuple[float, float]
) -> tuple[float, float]:
    """The bounds moved away from the value, so that they hold it and stay within the limits."""
    below, above = stretch * max(value - low, 0), stretch * max(high - value, 0)
    return float(max(value - below, limits[0])), float(min(value + above, limits[1]))


def spread_levels(values: Floats, count: int = 6) -> Floats:
    """Distinct values from the lowest to the highest at even steps, repeated where there are too few."""
    levels = np.unique(values)
    return levels[np.linspace(0, len(levels) - 1, count).round().astype(np.intp)]
