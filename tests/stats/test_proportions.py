import numpy as np
import pytest
import scipy.stats
import statsmodels.api as sm
from pytest import approx
from sklearn.metrics import balanced_accuracy_score
from statsmodels.stats.proportion import proportion_confint

from judgelab.stats import balanced_accuracy, bootstrap_proportion, design_effect, proportion


def bounds(estimate):
    return estimate.low, estimate.high


@pytest.mark.parametrize(("right", "n"), [(15, 24), (20, 24), (21, 24), (24, 24), (0, 24), (90, 100), (4, 500)])
def test_proportion_is_wilson(right, n):
    assert bounds(proportion(np.arange(n) < right)) == approx(proportion_confint(right, n, method="wilson"))


@pytest.mark.parametrize(("right", "n"), [(1, 24), (2, 24), (3, 100)])
def test_the_first_few_counts_get_the_poisson_bound(right, n):
    poisson = scipy.stats.chi2.ppf(0.05, 2 * right) / (2 * n)
    assert proportion(np.arange(n) < right).low == approx(poisson)
    assert proportion(np.arange(n) >= right).high == approx(1 - poisson)


def test_a_small_sample_gets_a_slightly_wider_wilson_interval():
    wider = proportion_confint(8, 8, alpha=2 * scipy.stats.norm.sf(2.05), method="wilson")
    assert bounds(proportion([True] * 8)) == approx(wider)


def test_groups_of_one_change_nothing():
    hits = np.arange(24) < 20
    assert proportion(hits, [f"g{i}" for i in range(24)]) == proportion(hits)


def test_copies_within_a_group_add_no_certainty():
    hits = np.arange(200) < 150
    copied = proportion(np.repeat(hits, 5), np.repeat(np.arange(200), 5))
    assert bounds(copied) == approx(proportion_confint(150, 200, method="wilson"), abs=0.001)


def test_groups_never_narrow_the_interval():
    hits = np.tile([1, 0], 50)
    assert proportion(hits, np.arange(100) // 2).low <= proportion(hits).low


def test_fractions_count_as_one_item_each():
    assert bounds(proportion([0.75] * 24)) == approx(proportion_confint(18, 24, method="wilson"))


@pytest.mark.parametrize("n_groups", [60, 3000])
def test_bootstrap_proportion_matches_scipy_over_groups(n_groups):
    rng = np.random.default_rng(0)
    hits = rng.random((n_groups, 1)) * rng.random((n_groups, 3))
    low, high = scipy.stats.bootstrap(
        (hits.mean(axis=1),), np.mean, method="percentile", n_resamples=2000, rng=rng
    ).confidence_interval
    ours = bootstrap_proportion(hits.ravel(), np.repeat(np.arange(n_groups), 3))
    assert bounds(ours) == approx((low, high), abs=0.08 * (high - low))


def test_balanced_accuracy_matches_scikit_learn():
    rng = np.random.default_rng(0)
    labels = rng.choice(["a", "b", "c"], 90, p=[0.7, 0.2, 0.1])
    verdicts = np.where(rng.random(90) < 0.6, labels, "a")
    assert balanced_accuracy(labels == verdicts, labels).value == approx(balanced_accuracy_score(labels, verdicts))


def test_balanced_accuracy_of_one_label_has_the_clopper_pearson_interval():
    ours = balanced_accuracy([1] * 24, ["a"] * 24)
    assert bounds(ours) == approx(proportion_confint(24, 24, method="beta"), abs=0.015)


def test_design_effect_matches_a_cluster_robust_regression():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(50), 6)
    values = rng.normal(size=50)[groups] + rng.normal(size=300)
    model = sm.OLS(values, np.ones(300))
    ratio = model.fit(cov_type="cluster", cov_kwds={"groups": groups}).bse[0] / model.fit().bse[0]
    assert design_effect(values, groups) == approx(ratio**2)


@pytest.mark.parametrize(
    ("values", "groups"),
    [([], []), ([1, 0], None), ([1, 1, 1], "aab"), ([1, 0], "aa"), ([1, 0, 1, 0], "aabb")],
)
def test_design_effect_is_never_below_one(values, groups):
    assert design_effect(values, groups) == 1
