"""How `pytest --nbval` runs the notebooks."""

import os
import tempfile
from pathlib import Path
from unittest import mock

import pytest


def pytest_collectstart(collector):
    """A result's text is its whole scorecard. Its HTML says the same, plus links that differ in every run."""
    if collector.path.suffix == ".ipynb":
        collector.skip_compare += ("text/html",)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item):
    """A notebook's kernel starts with its first cell, in the environment that made the committed outputs."""
    if item.path.suffix != ".ipynb" or item.parent.kernel:
        return (yield)
    from judgelab.experiments.refresh import isolated_environment

    home = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    item.config.add_cleanup(home.cleanup)
    with mock.patch.dict(os.environ, isolated_environment(Path(home.name)), clear=True):
        return (yield)
