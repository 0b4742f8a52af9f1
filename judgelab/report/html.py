"""Reports as self-contained HTML, with no script and nothing to fetch."""

from collections.abc import Mapping
from functools import cache

import jinja2
from markupsafe import Markup, escape
from rapidfuzz.distance import Levenshtein

from judgelab.report.blocks import Report


@cache
def _template() -> jinja2.Template:
    loader = jinja2.PackageLoader("judgelab.report", ".")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment.get_template("report.html.jinja")


def fragment(report: Report, links: Mapping[str, str]) -> str:
    """For a notebook."""
    return _template().render(report=report, links=links, page=False)


def page(report: Report, signature: object) -> str:
    return _template().render(report=report, links={}, page=True, signature=signature)


def highlighted(before: str, after: str) -> tuple[Markup, Markup]:
    """Both texts, with what was taken out and what was put in marked."""
    old, new = Markup(), Markup()
    for kind, i, j, k, m in Levenshtein.opcodes(before, after).as_list():
        same = kind == "equal"
        if j > i:
            old += escape(before[i:j]) if same else Markup('<del style="background:#f8717166">%s</del>') % before[i:j]
        if m > k:
            new += escape(after[k:m]) if same else Markup('<ins style="background:#4ade8066">%s</ins>') % after[k:m]
    return old, new
