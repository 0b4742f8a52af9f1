"""Reports as text."""

import io
import re
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table as Grid
from rich.text import Text

from judgelab.report.blocks import Block, Intervals, Matrix, Note, Report, Table
from judgelab.stats import Estimate

_STYLES = {"plain": "", "quiet": "dim", "answer": "bold", "warning": "yellow"}
_BAR = 24
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def show(report: Report, console: Console | None = None) -> None:
    console = console or Console()
    if not console.is_terminal and console.width == 80:  # a log or a pipe has no width of its own
        console.width = 120
    console.print(_text(report.title, "bold"))
    after_note = True
    for block in report.blocks:
        if parts := _parts(block):
            if not (after_note and isinstance(block, Note)):
                console.print()
            for part in parts:
                console.print(part, soft_wrap=isinstance(part, Text))
            after_note = isinstance(block, Note)


def as_text(report: Report) -> str:
    buffer = io.StringIO()
    show(report, Console(file=buffer, width=110, color_system=None, force_jupyter=False, legacy_windows=False))
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())


def _text(text: object, style: str = "") -> Text:
    """Users' text is never markup, and never an escape sequence."""
    return Text(_CONTROL.sub("�", str(text)), style)


def _parts(block: Block) -> list[RenderableType]:
    match block:
        case Note():
            return [_text(block.text, _STYLES[block.tone])]
        case Intervals() if block.estimates and not block.plot_only:
            grid = Grid.grid(padding=(0, 2))
            for name, estimate in block.estimates.items():
                style = "dim" if name in block.muted else ""
                grid.add_row(
                    _text(f"  {name}", style),
                    _text(_bar(block, estimate), style or "cyan"),
                    _text(estimate, style),
                )
            return [_text(block.title, "bold"), grid]
        case Table() if block.rows:
            title, rows = block.shown(block.most)
            return [*([_text(title, "bold")] if title else []), _grid(block.header, rows)]
        case Matrix() if block.counts:
            lines = ([name, *counts] for name, counts in zip(block.counts, block.grid, strict=True))
            return [
                _text(block.title, "bold"),
                _grid([f"{block.down} \\ {block.across}", *block.columns], lines),
            ]
    return []


def _grid(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Grid:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True)
    for name in header:
        grid.add_column(_text(name), overflow="fold")
    for row in rows:
        grid.add_row(*map(_text, row))
    return grid


def _bar(block: Intervals, estimate: Estimate) -> str:
    marks = ["·"] * (_BAR + 1)
    if block.span is None:
        marks[_BAR // 2] = "|"
    if estimate.low is not None and estimate.high is not None:
        low, high = (round(block.position(end) * _BAR) for end in (estimate.low, estimate.high))
        marks[low : high + 1] = "━" * (high - low + 1)
    if estimate.value is not None:
        marks[round(block.position(estimate.value) * _BAR)] = "●"
    return "".join(marks)
