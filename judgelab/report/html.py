"""Reports as self-contained HTML, with no script and nothing to fetch."""

import re
from collections.abc import Mapping, Sequence
from functools import cache

import jinja2
from markupsafe import Markup, escape
from rapidfuzz.distance import Indel

from judgelab.report.blocks import Report, printable

# No line through or under the text: it would make one Hangul syllable look like another.
_TAKEN_OUT = Markup('<del style="background:#f8717166;text-decoration:none">%s</del>')
_PUT_IN = Markup('<ins style="background:#4ade8066;text-decoration:none">%s</ins>')
_PIECE = re.compile(r"[A-Za-z]+|\d+|.", re.DOTALL)  # English is marked by the word, Korean by the syllable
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
    taken, put = _PIECE.findall(before), _PIECE.findall(after)
    old, new = Markup(), Markup()
    for kind, i, j, k, m in Indel.opcodes(taken, put).as_list():
        was, now = "".join(taken[i:j]), "".join(put[k:m])
        old += _TAKEN_OUT % was if was and kind != "equal" else escape(was)
        new += _PUT_IN % now if now and kind != "equal" else escape(now)
    return old, new
