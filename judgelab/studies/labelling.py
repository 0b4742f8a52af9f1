"""Labelling items by hand, in a notebook."""

import datetime
import os
import random
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import ipywidgets
from markupsafe import Markup, escape

from judgelab.data import files, formats
from judgelab.data.items import Item, ReadOptions, read_items
from judgelab.data.tables import Source
from judgelab.data.writing import write_table
from judgelab.errors import InputError
from judgelab.judges.baselines import has_edits
from judgelab.report.html import highlighted
from judgelab.rubric import RubricSpec, load_rubric


def label(
    items: Source,
    out: str | os.PathLike[str],
    rubric: RubricSpec = "correction",
    *,
    n: int | None = None,
    seed: int = 0,
    **options: Unpack[ReadOptions],
) -> "Labeller":
    """Label `n` items, drawn at random, into the golden file `out` (.jsonl). Run it again to resume.

    No judge's verdict is shown, because it would sway the label.
    """
    return Labeller(items, Path(out), rubric, n, seed, options)


class Labeller(ipywidgets.VBox):  # type: ignore[misc]
    def __init__(
        self, source: Source, out: Path, spec: RubricSpec, n: int | None, seed: int, options: ReadOptions
    ) -> None:
        self.rubric = rubric = load_rubric(spec)
        if out.suffix.lower() != ".jsonl" or not rubric.buckets:
            raise InputError("labelling needs a rubric with buckets, and an `out` file that ends in .jsonl")
        files.check_writable(out)
        pool = read_items(source, rubric.fields, rubric.optional_fields, options)
        self.out = out
        # Any start of a shuffled list is a random sample, so the labeller may stop at any point.
        self._queue = random.Random(seed).sample(list(pool.items), len(pool.items))[:n]
        self._sampling = {
            "sampling": "random",
            "sampled_from": pool.texts_hash,
            "pool_size": len(pool.items),
            "seed": seed,
        }
        for record in self._saved():
            if not isinstance(record, dict) or record.get("sampled_from") != pool.texts_hash:
                raise InputError(f"{out} was not labelled from these items; choose another `out` file")
        self._text, self._status = ipywidgets.HTML(), ipywidgets.HTML()
        self._choices = [_button(name, partial(self.choose, name), "primary") for name in rubric.buckets]
        self._choices.append(_button("Skip", partial(self.choose, "")))
        buttons = ipywidgets.HBox([*self._choices, _button("Undo", self.undo)], layout={"flex_flow": "row wrap"})
        super().__init__([self._status, self._text, buttons])
        self._show()

    def choose(self, name: str) -> None:
        """Save a label for the item on show, at once. A blank one skips it."""
        if item := self.current:
            now = datetime.datetime.now().astimezone().isoformat(timespec="seconds")
            record = {"id": item.id, **item.fields, "label": name, "group": item.group, "slice": item.slice}
            self._save([*self._saved(), {**record, **self._sampling, "labelled_at": now}])

    def undo(self) -> None:
        self._save(self._saved()[:-1])

    def _saved(self) -> list[Any]:
        """The file is the only state, so two views of it cannot overwrite each other's labels."""
        text = files.decode(files.read_bytes(self.out), self.out, None) if self.out.exists() else ""
        return [record for _, record in formats.json_records(text, self.out, lines=True)]

    def _save(self, records: list[Any]) -> None:
        write_table({record["id"]: record for record in records}.values(), self.out)
        self._show()

    def _show(self) -> None:
        done = {record["id"] for record in self._saved()}
        waiting = [item for item in self._queue if item.id not in done]
        self.current = waiting[0] if waiting else None
        progress = f"{len(self._queue) - len(waiting)} of {len(self._queue)} done, saved in {self.out.name}"
        self._status.value = str(Markup('<span style="opacity:.7">%s</span>') % progress)
        self._text.value = self._html(self.current) if self.current else "<b>All done.</b>"
        for button in self._choices:
            button.disabled = self.current is None

    def _html(self, item: Item) -> str:
        shown = {name: escape(text) for name, text in item.fields.items()}
        if has_edits(self.rubric):
            before, after = self.rubric.fields[:2]
            shown[before], shown[after] = highlighted(item.fields[before], item.fields[after])
        line = Markup(
            '<div style="opacity:.6">%s</div><div style="font-size:16px;line-height:1.6;white-space:pre-wrap">%s</div>'
        )
        body = "".join(line % (name, text) for name, text in shown.items())
        return f'<div class="tex2jax_ignore mathjax_ignore" style="min-height:9em">{body}</div>'


def _button(name: str, action: Any, style: str = "") -> Any:
    button = ipywidgets.Button(description=name, button_style=style)
    button.on_click(lambda _: action())
    return button
