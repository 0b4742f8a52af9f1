"""Simulate how often each interval of judgelab.stats holds the truth, and how often the paired test errs.

    python benchmarks/coverage.py [STUDY ...] [--trials N] [--cells]

Exits 1 if a study misses its goal. The truth is the parameter that the data are drawn with, or else the
figure of scipy, scikit-learn or the krippendorff package on a very large draw.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import product

import krippendorff
import numpy as np
from scipy import stats as scipy_stats
from scipy.special import ndtr, ndtri
from sklearn.metrics import cohen_kappa_score

from judgelab import stats
from judgelab.stats import Estimate

COVERAGE_GOAL = 0.92
FALSE_ALARM_GOAL = 0.06
UNEVEN = (1, 2, 3, 10, 1, 1, 5)
SINGLE = (1,)
Rng = np.random.Generator


@dataclass(frozen=True)
class Design:
    """n items in groups whose sizes repeat `sizes`. `icc` is the correlation within a group."""

    n: int
    sizes: tuple[int, ...] = SINGLE
    icc: float = 0.0

    @property
    def groups(self) -> np.ndarray:
        return _groups(self.n, self.sizes)

    def normal(self, rng: Rng) -> np.ndarray:
        shared = rng.normal(size=self.groups[-1] + 1)[self.groups]
        return np.sqrt(self.icc) * shared + np.sqrt(1 - self.icc) * rng.normal(size=self.n)

    def choice(self, chances: list[float], rng: Rng) -> np.ndarray:
        return np.searchsorted(np.cumsum(chances)[:-1], ndtr(self.normal(rng)))

    def hits(self, rate: float, rng: Rng) -> np.ndarray:
        """Beta-binomial, so that `icc` is the correlation of the hits themselves."""
        if self.icc == 0:
            return rng.random(self.n) < rate
        spread = 1 / self.icc - 1
        rates = rng.beta(rate * spread, (1 - rate) * spread, self.groups[-1] + 1)
        return rng.random(self.n) < rates[self.groups]


@cache
def _groups(n: int, sizes: tuple[int, ...]) -> np.ndarray:
    return np.repeat(np.arange(n), np.resize(sizes, n))[:n]


@dataclass(frozen=True)
class Cell:
    """`rate` is coverage among the intervals given, or the share of tests that reject."""

    name: str
    rate: float
    width: float = float("nan")
    undefined: float = 0.0


POPULATION = Design(400_000)
DESIGNS = [
    Design(8),
    Design(24),
    Design(100),
    Design(500),
    Design(24, (3,), 0.5),
    Design(100, UNEVEN, 0.5),
    Design(160, (16,), 0.2),
    Design(500, (5,), 0.5),
]


def cover(name: str, draw: Callable[[Rng], Estimate], truth: float, trials: int) -> Cell:
    rng = np.random.default_rng(list(name.encode()))
    return summary(name, [draw(rng) for _ in range(trials)], truth)


def summary(name: str, estimates: list[Estimate], truth: float) -> Cell:
    low, high = np.array([(e.low, e.high) for e in estimates if e.low is not None]).T
    covered = np.mean((low <= truth) & (truth <= high))
    return Cell(name, covered, np.mean(high - low), 1 - len(low) / len(estimates))


def seed(rng: Rng) -> int:
    return int(rng.integers(2**31))


def independent_proportion(trials: int, sizes: range = range(8, 501)) -> Iterator[Cell]:
    """Exact, from the binomial distribution: for each n, the worst of the rates 0.500, 0.501, ..., 0.950."""
    rates = np.linspace(0.5, 0.95, 451)[:, None]
    for n in sizes:
        estimates = [stats.proportion(np.arange(n) < k) for k in range(n + 1)]
        low, high = np.array([(e.low, e.high) for e in estimates]).T
        chances = scipy_stats.binom.pmf(np.arange(n + 1), n, rates)
        coverage = np.sum(chances * ((low <= rates) & (rates <= high)), axis=1)
        yield Cell(f"n={n} rate={rates[coverage.argmin(), 0]:.3f}", coverage.min(), np.mean(high - low))


def proportion_cell(design: Design, rate: float, trials: int) -> Cell:
    def draw(rng: Rng) -> Estimate:
        return stats.proportion(design.hits(rate, rng), design.groups)

    return cover(f"{design} rate={rate}", draw, rate, trials)


def grouped_proportion(trials: int) -> Iterator[Cell]:
    layouts = product([8, 24, 100, 500], [(2,), (3,), (5,), (20,), UNEVEN], [0, 0.1, 0.5, 0.9])
    for (n, sizes, icc), rate in product(layouts, [0.5, 0.8, 0.9, 0.95]):
        if n > sizes[0]:
            yield proportion_cell(Design(n, sizes, icc), rate, 2 * trials)


def paired_hits(design: Design, broken: float, fixed: float, rng: Rng) -> tuple[np.ndarray, np.ndarray]:
    change = design.choice([broken, 1 - broken - fixed, fixed], rng) - 1
    return change <= 0, change >= 0


def rejections(design: Design, broken: float, fixed: float, trials: int) -> Cell:
    rng = np.random.default_rng(design.n)
    pairs = (paired_hits(design, broken, fixed, rng) for _ in range(trials))
    p_values = np.array([stats.sign_flip_test(b.astype(int) - a, design.groups) for a, b in pairs])
    return Cell(f"{design} broken={broken:.3f} fixed={fixed:.3f}", np.mean(p_values <= 0.05))


def paired_test(trials: int) -> Iterator[Cell]:
    for design, each_way in product(DESIGNS, [0.05, 0.15, 0.4]):
        yield rejections(design, each_way, each_way, 4 * trials)


def power(trials: int) -> Iterator[Cell]:
    """How often the paired test finds the gap, given the items that `items_needed` asks for."""
    for gap, split in [(0.05, 0.1), (0.05, 0.3), (0.1, 0.1), (0.1, 0.3), (0.2, 0.3), (0.3, 0.5), (0.5, 0.5)]:
        design = Design(stats.items_needed(gap, discordance=split))
        yield rejections(design, (split - gap) / 2, (split + gap) / 2, 2 * trials)


def difference(trials: int, designs: list[Design] = DESIGNS) -> Iterator[Cell]:
    def draw(design: Design, broken: float, fixed: float, rng: Rng) -> Estimate:
        a, b = paired_hits(design, broken, fixed, rng)
        return stats.paired_difference(a, b, design.groups, seed=seed(rng))

    for design, (broken, fixed) in product(designs, [(0.15, 0.15), (0.0, 0.1), (0.08, 0.3)]):
        name = f"{design} broken={broken} fixed={fixed}"
        yield cover(name, partial(draw, design, broken, fixed), fixed - broken, trials)


def mean(trials: int, designs: list[Design] = DESIGNS) -> Iterator[Cell]:
    def draw(design: Design, scores: list[int], chances: list[float], rng: Rng) -> Estimate:
        return stats.mean(np.array(scores)[design.choice(chances, rng)], design.groups, seed=seed(rng))

    shapes = {
        "bias": ([-2, -1, 0, 1, 2], [0.05, 0.2, 0.4, 0.25, 0.1]),
        "absolute difference": ([0, 1, 2, 4], [0.5, 0.3, 0.15, 0.05]),
    }
    for design, (shape, (scores, chances)) in product(designs, shapes.items()):
        truth = float(np.dot(scores, chances))
        yield cover(f"{design} {shape}", partial(draw, design, scores, chances), truth, trials)


def balanced_accuracy(trials: int, designs: list[Design] = DESIGNS) -> Iterator[Cell]:
    def draw(design: Design, rates: list[float], rng: Rng) -> Estimate:
        labels = np.resize([0, 1, 2, 0], design.n)
        hits = design.normal(rng) < ndtri(rates)[labels]
        return stats.balanced_accuracy(hits, labels, design.groups, seed=seed(rng))

    for design, rates in product(designs, [[0.9, 0.5, 0.7], [0.98, 0.9, 0.95]]):
        yield cover(f"{design} rates={rates}", partial(draw, design, rates), float(np.mean(rates)), trials)


def kappa(trials: int, designs: list[Design] = DESIGNS) -> Iterator[Cell]:
    def draw(design: Design, mix: list[float], truth: float, rng: Rng) -> Estimate:
        # A rater who copies with chance k, and otherwise draws from the same mix, has a kappa of k.
        a = design.choice(mix, rng)
        b = np.where(design.normal(rng) < ndtri(truth), a, design.choice(mix, rng))
        return stats.kappa(a, b, design.groups, seed=seed(rng))

    for design, mix, truth in product(designs, [[0.4, 0.3, 0.3], [0.85, 0.15]], [0.2, 0.6, 0.9]):
        yield cover(f"{design} mix={mix} kappa={truth}", partial(draw, design, mix, truth), truth, trials)


def scores(design: Design, correlation: float, raters: int, rounded: bool, rng: Rng) -> np.ndarray:
    """Raters x items, on a scale from 1 to 5 that leans to the top if `rounded`."""
    quality = np.sqrt(correlation) * design.normal(rng)
    latent = np.array([quality + np.sqrt(1 - correlation) * design.normal(rng) for _ in range(raters)])
    return np.clip(np.round(3.6 + 1.1 * latent), 1, 5) if rounded else latent


def agreement(
    ours: Callable[..., Estimate],
    reference: Callable[[np.ndarray], float],
    trials: int,
    designs: list[Design] = DESIGNS,
    raters: int = 2,
    rounded: bool = True,
) -> Iterator[Cell]:
    def draw(design: Design, correlation: float, rng: Rng) -> Estimate:
        table = scores(design, correlation, raters, rounded, rng)
        return ours(*(table if raters == 2 else [table.T]), design.groups, seed=seed(rng))

    for correlation in 0.2, 0.6, 0.9:
        truth = reference(scores(POPULATION, correlation, raters, rounded, np.random.default_rng(0)))
        for design in designs:
            yield cover(f"{design} truth={truth:.2f}", partial(draw, design, correlation), truth, trials)


def judged(design: Design, labels: np.ndarray, rng: Rng) -> list[str]:
    """Verdicts 0 to 2 are right for those labels. One time in five the judge gives any of the other four."""
    wrong = design.normal(rng) < ndtri(0.2)
    return list(map(str, np.where(wrong, (labels + rng.integers(1, 5, design.n)) % 5, labels)))


GOLDEN = [Design(24), Design(60), Design(300), Design(24, (3,), 0.5), Design(120, (3,), 0.5)]


def shares(balanced: bool, trials: int, designs: list[Design] = GOLDEN) -> Iterator[Cell]:
    ours = stats.corrected_shares if balanced else stats.prediction_powered_shares
    missing = Estimate.undefined("no labelled item has this label")

    def draw(golden: Design, rest: Design, mix: list[float], rng: Rng) -> dict[str, Estimate]:
        labels = np.arange(golden.n) % 3 if balanced else golden.choice(mix, rng)
        verdicts, unlabelled = judged(golden, labels, rng), judged(rest, rest.choice(mix, rng), rng)
        return ours(list(map(str, labels)), verdicts, unlabelled, groups=golden.groups, seed=seed(rng))

    for golden, n, mix in product(designs, [200, 2000], [[0.4, 0.35, 0.25], [0.85, 0.12, 0.03]]):
        rng = np.random.default_rng([golden.n, n])
        results = [draw(golden, Design(n), mix, rng) for _ in range(trials)]
        for label, truth in enumerate(mix):
            estimates = [result.get(str(label), missing) for result in results]
            yield summary(f"{golden} unlabelled={n} share={truth}", estimates, truth)


def _rho(table: np.ndarray) -> float:
    return float(scipy_stats.spearmanr(*table).statistic)


def _tau(table: np.ndarray) -> float:
    return float(scipy_stats.kendalltau(*table).statistic)


def _weighted_kappa(table: np.ndarray) -> float:
    return float(cohen_kappa_score(*table, weights="quadratic"))


CONTINUOUS = [Design(24), Design(100, UNEVEN, 0.5), Design(1500, (5,), 0.5)]
STUDIES: dict[str, Callable[..., Iterator[Cell]]] = {
    "proportion": independent_proportion,
    "grouped-proportion": grouped_proportion,
    "paired-test": paired_test,
    "power": power,
    "difference": difference,
    "mean": mean,
    "balanced-accuracy": balanced_accuracy,
    "kappa": kappa,
    "weighted-kappa": partial(agreement, partial(stats.kappa, weights="quadratic"), _weighted_kappa),
    "spearman": partial(agreement, stats.spearman, _rho),
    "kendall": partial(agreement, stats.kendall, _tau),
    "continuous-spearman": partial(agreement, stats.spearman, _rho, designs=CONTINUOUS, rounded=False),
    "continuous-kendall": partial(agreement, stats.kendall, _tau, designs=CONTINUOUS, rounded=False),
    "alpha": partial(agreement, partial(stats.krippendorff_alpha, level="interval"), krippendorff.alpha, raters=3),
    "prediction-powered": partial(shares, False),
    "corrected-shares": partial(shares, True),
}


def meets_goal(study: str, cell: Cell) -> bool:
    if study == "paired-test":
        return cell.rate <= FALSE_ALARM_GOAL
    return cell.rate >= (0.78 if study == "power" else COVERAGE_GOAL)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(STUDIES), help=", ".join(STUDIES))
    parser.add_argument("--trials", type=int, default=1000, help="for each cell; cheap studies run more")
    parser.add_argument("--cells", action="store_true", help="print every cell, not just those that miss")
    arguments = parser.parse_args()
    missed = False
    for study in arguments.studies:
        cells = list(STUDIES[study](arguments.trials))
        low, middle, high = np.quantile([cell.rate for cell in cells], [0, 0.5, 1])
        print(
            f"{study}: {len(cells)} cells, lowest {low:.1%}, median {middle:.1%}, highest {high:.1%}",
            flush=True,
        )
        for cell in cells:
            missed |= not meets_goal(study, cell)
            if arguments.cells or not meets_goal(study, cell):
                print(f"  {cell.rate:.1%}  width {cell.width:.2f}  undefined {cell.undefined:.0%}  {cell.name}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
