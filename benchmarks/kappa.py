"""Time a kappa interval on 10,000 items with 10,000 resamples, against scipy over scikit-learn.

    python benchmarks/kappa.py

Exits 1 if ours is under 20 times as fast, or if the two intervals differ.
"""

import sys
from time import perf_counter

import numpy as np
from scipy.stats import bootstrap
from sklearn.metrics import cohen_kappa_score

from judgelab.stats import kappa

ITEMS = RESAMPLES = 10_000
GOAL = 20


def main() -> int:
    rng = np.random.default_rng(0)
    a = rng.integers(0, 5, ITEMS)
    b = np.where(rng.random(ITEMS) < 0.6, a, rng.integers(0, 5, ITEMS))

    start = perf_counter()
    ours = kappa(a, b, resamples=RESAMPLES)
    our_time = perf_counter() - start

    # The percentile method, since scipy's default would add a jackknife of 10,000 more kappas.
    start = perf_counter()
    low, high = bootstrap(
        (a, b), cohen_kappa_score, paired=True, n_resamples=RESAMPLES, batch=100, method="percentile", rng=rng
    ).confidence_interval
    their_time = perf_counter() - start

    print(f"judgelab              [{ours.low:.4f}, {ours.high:.4f}]  {our_time:.3f} s")
    print(f"scipy + scikit-learn  [{low:.4f}, {high:.4f}]  {their_time:.3f} s")
    print(f"{their_time / our_time:.0f}x as fast (goal: {GOAL}x)")
    return int(their_time / our_time < GOAL or not np.allclose([ours.low, ours.high], [low, high], atol=0.002))


if __name__ == "__main__":
    sys.exit(main())
