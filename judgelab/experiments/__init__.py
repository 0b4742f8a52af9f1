"""Experiments: a notebook rerun by papermill over a grid of parameters."""

from judgelab.experiments.runner import run

__all__ = ["run"]
