"""Reading what `score --out` wrote, in any of its file types. docs/data.md lists the columns."""

from pathlib import Path
from typing import Any

from judgelab.data.tables import Table, key, number, read_table
from judgelab.data.writing import undefuse
from judgelab.errors import InputError

FORMAT = 1
STATUSES = ("ok", "prefiltered", "invalid", "failed", "blocked")
_WORDS = ("group", "slice", "label", "verdict", "error", "judge", "rubric", "item_hash", "prompt_hash")
_NUMBERS = ("total", "latency_s", "call_cost", "clamped", "repeat", "judgelab_format")


def read(path: Path, encoding: str | None = None) -> list[dict[str, Any]]:
    return records(read_table(path, [["id"]], encoding=encoding), defused=path.suffix.lower() in (".csv", ".tsv"))


def records(table: Table, defused: bool = False) -> list[dict[str, Any]]:
    """A record for each row. Where scores are flat columns, every column that is not ours may be an axis."""
    versions = set(table.words("judgelab_format")) - {""}
    if versions - {str(FORMAT)}:
        raise InputError(f"{table.name} is in score format {max(versions)}; upgrade judgelab to read it")
    ours = {"id", "status", "rationale", "scores", *_WORDS, *_NUMBERS}
    ids, result = table.words("id"), []
    for i, cells in enumerate(zip(*table.columns.values(), strict=True)):
        row: dict[str, str] = {}
        parts: dict[str, dict[str, str]] = {"scores": {}, "rationale": {}, "orders": {}, "votes": {}}
        for name, cell in zip(table.columns, cells, strict=True):
            if cell:
                text = undefuse(cell) if defused and versions else cell
                head, _, part = table.headers[name].partition(".")
                if part and head in parts:
                    parts[head][part] = text
                elif name in ours:
                    row[name] = text
                else:
                    parts["scores"][name] = text
        status = key(row.get("status", "ok"))
        if status not in STATUSES:
            raise InputError(f'{table.where(i)}: the status "{status[:40]}" is not one of {", ".join(STATUSES)}')
        numbers = {name: number(row.get(name, "")) for name in _NUMBERS}
        result.append(
            {name: row[name] for name in _WORDS if name in row}
            | numbers
            | {
                "id": undefuse(ids[i]) if defused and versions else ids[i],
                "status": status,
                "repeat": int(numbers["repeat"] or 0),
                "clamped": int(numbers["clamped"] or 0),
                "scores": {key(axis): score for axis, score in parts["scores"].items()},
                "rationale": parts["rationale"] or row.get("rationale", ""),
                "orders": {order: number(choice) for order, choice in parts["orders"].items()} or None,
                "votes": parts["votes"] or None,
            }
        )
    return result
