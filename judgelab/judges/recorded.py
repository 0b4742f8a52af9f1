"""Replays a score file, or a sheet with an `id` and a column for each axis."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from judgelab.data import score_file, workspace
from judgelab.data.items import Item
from judgelab.data.tables import key
from judgelab.errors import InputError, listing
from judgelab.judges.protocol import Answer
from judgelab.rubric import Rubric


class RecordedJudge:
    """`source` is a file, or a name under `recordings/`: a file, or a folder of one judge's files."""

    def __init__(self, source: str | Path, name: str | None = None) -> None:
        path = Path(source) if Path(source).is_dir() else workspace.find(source, "recordings")
        self.name = name or workspace.as_text(f"recorded:{source}")
        paths = sorted(path.glob("[!.]*.jsonl")) if path.is_dir() else [path]
        self._records = [record for path in paths for record in score_file.read(path)]

    def rate(self, items: Sequence[Item], rubric: Rubric, repeat: int) -> list[Answer]:
        shown = rubric.prompt_hash
        records = [record for record in self._records if record.get("prompt_hash", shown) == shown]
        if not records:
            made_with = listing(sorted({record.get("rubric", "?") for record in self._records}))
            raise InputError(
                f"{self.name} was made with other axes or anchors than {rubric.ref} has (with {made_with}); "
                "use that rubric, or score the items again with a live judge"
            )
        by_key: dict[tuple[str | None, str | None], dict[str, Any]] = {}
        for record in records:
            if record["repeat"] == repeat:
                texts, item_id = (record.get("item_hash"), record["id"])
                if texts is None and (None, item_id) in by_key:
                    raise InputError(f'{self.name} has the id "{record["id"]}" twice; keep one row')
                by_key[texts, item_id] = record
                if texts:
                    by_key.setdefault((texts, None), record)
        if not by_key:
            raise InputError(f"{self.name} holds only {repeat} repeat(s); lower --repeats or --pass-at-k")
        found = [by_key.get((i.hash, i.id)) or by_key.get((i.hash, None)) or by_key.get((None, i.id)) for i in items]
        if absent := [item.id for item, record in zip(items, found, strict=True) if record is None]:
            raise InputError(
                f"{self.name} has no scores for {len(absent):,} item(s), or their texts differ from those it "
                f"was made with: {listing(absent)}. Use the same items, or score these with a live judge"
            )
        scored = [record["scores"] for record in records if record["status"] == "ok"]
        if scored and (lost := [axis for axis in rubric.axes if not any(key(axis) in s for s in scored)]):
            raise InputError(f"{self.name} has no scores for the axes {listing(lost)}; add those columns")
        return [recorded_answer(record) for record in found if record is not None]


def recorded_answer(record: dict[str, Any]) -> Answer:
    return Answer(
        record["status"],
        record["scores"] or None,
        record["rationale"],
        record.get("error"),
        record["clamped"],
        record["latency_s"],
        record["call_cost"],
        record.get("orders"),
        record.get("votes"),
    )
