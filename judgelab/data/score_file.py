"""Reading what `score --out` wrote, in any of its file types. docs/data.md lists the columns."""

from pathlib import Path
from typing import Any

from judgelab.data.tables import Table, key, number, read_table
from judgelab.data.writing import undefuse
from judgelab.errors import InputError

FORMAT = 1
STATUSES = ("ok", "prefiltered", "invalid", "failed", "blocked")
_WORDS = ("group", "slice", "label", "verdict", "error", "judge", "rubric", "item_hash", "prompt_hash")
_NUMBERS = ("split", "total", "latency_s", "call_cost", "clamped", "repeat", "judgelab_format")


def read(path: Path, encoding: str | None = None) -> list[dict[str, Any]]:
    """A record for each row. Where scores are flat columns, every column that is not ours may be an axis."""
    table = read_table(path, [["id"]], encoding=encoding)
    check_format(table)
    defused = "judgelab_format" in table.columns and path.suffix.lower() in (".csv", ".tsv")
    ours = {"id", "status", "rationale", "scores", *_WORDS, *_NUMBERS}
    ids, result = table.words("id"), []
    for i, cells in enumerate(zip(*table.columns.values(), strict=True)):
        row: dict[str, str] = {}
        parts: dict[str, dict[str, str]] = {"scores": {}, "rationale": {}, "orders": {}, "votes": {}}
        for name, cell in zip(table.columns, cells, strict=True):
            if cell:
                text = undefuse(cell) if defused else cell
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
                "id": undefuse(ids[i]) if defused else ids[i],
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


def check_format(table: Table) -> None:
    if other := set(table.words("judgelab_format")) - {"", str(FORMAT)}:
        raise InputError(f"{table.name} is in score format {max(other)}; upgrade judgelab to read it")


def axes(table: Table) -> dict[str, str]:
    """Each axis with its column. In a flat file, the axes stand between `status` and `total`."""
    names = list(table.columns)
    nested = {name.removeprefix("scores."): name for name in names if name.startswith("scores.")}
    if nested or not {"status", "total"} <= set(names):
        return nested
    return {name: name for name in names[names.index("status") + 1 : names.index("total")]}
