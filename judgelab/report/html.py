"""Reports as self-contained HTML, with no script and nothing to fetch."""

from collections.abc import Mapping, Sequence
from functools import cache

import jinja2
from markupsafe import Markup, escape
from rapidfuzz.distance import Indel

from judgelab.report.blocks import Report, printable

_ALIKE = 0.5  # below this similarity a text is a rewrite, and marks would be confetti


@cache
def _template() -> jinja2.Template:
    loader = jinja2.PackageLoader("judgelab.report", ".")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True, finalize=_printable
    )
    environment.filters["with_edits"] = _with_edits
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment.get_template("report.html.jinja")


def _printable(value: object) -> str:
    return value if isinstance(value, Markup) else printable(value)


def _with_edits(row: Sequence[str], header: Sequence[str]) -> list[str]:
    """A table's row, with the edit marked where it holds a text and its revision."""
    cells = dict(zip(header, row, strict=True))
    before, after = cells.get("original"), cells.get("revised")
    if before and after and Indel.normalized_similarity(before, after) >= _ALIKE:
        cells["original"], cells["revised"] = highlighted(before, after)
    return list(cells.values())


def fragment(report: Report, links: Mapping[str, str]) -> str:
    """For a notebook."""
    return _template().render(report=report, links=links, page=False)


def page(report: Report, signature: object) -> str:
    return _template().render(report=report, links={}, page=True, signature=signature)


def highlighted(before: str, after: str) -> tuple[Markup, Markup]:
    """Both texts, with what was taken out and what was put in marked."""
    old, new = Markup(), Markup()
    for kind, i, j, k, m in Indel.opcodes(before, after).as_list():
        same = kind == "equal"
        if j > i:
            old += escape(before[i:j]) if same else Markup('<del style="background:#f8717166">%s</del>') % before[i:j]
        if m > k:
            new += escape(after[k:m]) if same else Markup('<ins style="background:#4ade8066">%s</ins>') % after[k:m]
    return old, new
