"""Runs the manual. A block after `<!-- not run -->` needs what a test does not have, such as a key."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.server import GOOD, reply

REPO = Path(__file__).parents[1]
PAGES = [*REPO.glob("README*.md"), *sorted(REPO.glob("docs/*.md"))]
BLOCK = re.compile(r"(<!-- not run -->\n)?```(python|sh)\n(.*?)```", re.S)


def blocks(page):
    return [(kind, code) for skip, kind, code in BLOCK.findall(page.read_text(encoding="utf-8")) if not skip]


def any_rubric(call):
    """Top marks on whichever axes were asked for."""
    axes = call.body["response_format"]["json_schema"]["schema"]["properties"]["scores"]["properties"]
    return reply(GOOD if axes.keys() == GOOD.keys() else {name: axis["maximum"] for name, axis in axes.items()})


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_the_commands_and_snippets_of_a_page_run(page, server, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    server.script = any_rubric
    names = {}
    for kind, code in blocks(page):
        if kind == "python":
            exec(code, names)
        else:
            ended = subprocess.run(["bash", "-e", "-c", code], capture_output=True, encoding="utf-8")
            assert ended.returncode == 0, code + ended.stdout + ended.stderr
    for name, test in names.items():
        if name.startswith("test_"):
            test()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
