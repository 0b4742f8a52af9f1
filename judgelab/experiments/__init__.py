"""Experiments: a notebook rerun by papermill over a grid of parameters."""

from judgelab.experiments.choices import names, pick_judge, pick_judges
from judgelab.experiments.runner import run

__all__ = ["names", "pick_judge", "pick_judges", "run"]
