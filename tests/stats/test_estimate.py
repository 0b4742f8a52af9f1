import json
import subprocess
import sys

import numpy as np

from judgelab.stats import Estimate


def test_prints_as_a_percentage_or_a_number():
    assert str(Estimate(20 / 24, 0.6415, 0.9332, 24, "m", percent=True)) == "83.3% [64.1, 93.3] n=24"
    assert repr(Estimate(0.75, -0.001, 0.91, 24, "m")) == "0.75 [0.00, 0.91] n=24"


def test_prints_why_a_value_or_its_bounds_are_missing():
    assert str(Estimate.undefined("no items")) == "undefined: no items"
    assert str(Estimate(0.5, None, None, 4, "m", "one group")) == "0.50 n=4 (one group)"


def test_to_dict_is_strict_json_with_a_reason_only_when_set():
    estimate = Estimate(np.float32(0.5), np.float64(0.25), 1, np.int64(3), "m", percent=True)
    assert json.dumps(estimate.to_dict()) == '{"value": 0.5, "low": 0.25, "high": 1.0, "n": 3, "method": "m"}'
    assert Estimate.undefined("why").to_dict()["reason"] == "why"


def test_the_statistics_of_an_exam_load_no_heavy_library():
    script = """
import sys
from judgelab import stats
assert "scipy" not in sys.modules
hits, other, groups = [1, 0, 1, 1], [1, 1, 0, 1], [0, 0, 1, 1]
stats.proportion(hits, groups), stats.bootstrap_proportion(hits), stats.mean(hits), stats.kappa(hits, other)
stats.balanced_accuracy(hits, groups), stats.paired_difference(hits, other), stats.sign_flip_test(hits)
assert not {"scipy.stats", "pandas"} & set(sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
