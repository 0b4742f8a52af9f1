"""Runs the manual. A block after `<!-- not run -->` needs what a test does not have, such as a key."""

import re
import shlex
import subprocess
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
def test_the_commands_and_snippets_of_a_page_run(page, server, cli):
    server.script = any_rubric
    names = {}
    for kind, code in blocks(page):
        if kind == "python":
            exec(code, names)
            continue
        for line in filter(str.strip, code.replace("\\\n", " ").splitlines()):
            words = shlex.split(line, comments=True)
            if words[:1] == ["judgelab"]:
                result = cli(*words[1:])
                assert result.exit_code == 0, f"{line}\n{result.output}"
            else:
                subprocess.run(line, shell=True, check=True)
    for name, test in names.items():
        if name.startswith("test_"):
            test()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
