"""A quick cut of benchmarks/coverage.py. With so few trials, only a study's mean is held to the goal."""

import numpy as np
import pytest

from benchmarks import coverage
from benchmarks.coverage import COVERAGE_GOAL, FALSE_ALARM_GOAL, STUDIES, UNEVEN, Design

SMALL = [Design(24), Design(100, UNEVEN, 0.5)]


def test_proportion_covers_at_every_rate_on_independent_items():
    cells = coverage.independent_proportion(0, sizes=range(8, 101))
    assert [cell for cell in cells if cell.rate < COVERAGE_GOAL] == []


@pytest.mark.parametrize("rate", [0.5, 0.95])
@pytest.mark.parametrize("design", [Design(8, (2,), 0.9), Design(100, (20,), 0.5), Design(100, UNEVEN, 0.9)])
def test_proportion_covers_on_groups(design, rate):
    assert coverage.proportion_cell(design, rate, 1500).rate >= COVERAGE_GOAL


@pytest.mark.parametrize("design", [Design(100), Design(100, UNEVEN, 0.5), Design(160, (16,), 0.5)])
def test_the_paired_test_seldom_rejects_a_true_null(design):
    assert coverage.rejections(design, 0.3, 0.3, 1500).rate <= FALSE_ALARM_GOAL


def test_the_items_needed_give_the_power_promised():
    assert all(0.76 <= cell.rate <= 0.96 for cell in coverage.power(250))


@pytest.mark.parametrize(
    "study",
    [
        "difference",
        "mean",
        "balanced-accuracy",
        "kappa",
        "weighted-kappa",
        "spearman",
        "kendall",
        "alpha",
        "prediction-powered",
        "corrected-shares",
    ],
)
def test_intervals_cover_without_covering_everything(study):
    rates = [cell.rate for cell in STUDIES[study](60, designs=SMALL)]
    assert COVERAGE_GOAL <= np.mean(rates) < 0.997
