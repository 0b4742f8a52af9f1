"""One file of ratings as a row for each rating, from a long table, a wide sheet or a score file."""

import os
import re
import warnings
from collections import Counter
from typing import Any

import pandas as pd

from judgelab.data import score_file, workspace
from judgelab.data.items import ReadOptions
from judgelab.data.tables import TWO_WAYS, Source, Table, key, number, read_table
from judgelab.errors import InputError, listing

ALL = "all"  # the axis of a table that names none
DERIVED = ("total", "verdict")  # axes that a score file adds to those of its rubric
_ABOUT = ("kind", "axis", "group", "slice", "repeat", "order")
HUMAN_NAME = re.compile(r"(human|gold|reference|label|annotator|expert|사람|인간|정답|평가자|전문가)", re.IGNORECASE)
BLANKS = ("", "_", "na", "n/a", "#n/a", "nan", "null", "none")  # in a column of numbers; "-" has the key "_"
_MOST_CATEGORIES = 30
_NOT_RATINGS = re.compile(r"item|id|rater|original|revised|target|context|text|notes?|comments?|unnamed:_\d+")
_SUMMARY = re.compile(r"((grand_)?total|sum|mean|average|avg|합계|총계|평균):?")  # a row or a column of formulas


def read_rows(source: Source, options: ReadOptions, among_others: bool) -> pd.DataFrame:
    """Among other files, a sheet's --column and --encoding must not spoil the score file beside it."""
    encoding = options.get("encoding") or "utf-8"
    if isinstance(source, str | os.PathLike):
        source = workspace.find(source, "recordings")
        if among_others and ".json" in "".join(source.suffixes).lower():
            encoding = "utf-8"
    table = read_table(
        source,
        [["item", "id"]],
        columns=options.get("columns"),
        columns_if_present=among_others,
        encoding=encoding,
        sheet=options.get("sheet"),
    )
    about = pd.DataFrame({"item": table.ids("item" if "item" in table.columns else "id"), "row": table.rows})
    about = about.assign(file=table.name, **{n: table.names(n) if n in table.columns else "" for n in _ABOUT})
    if "group" in table.columns:
        about["group"] = table.ids("group")  # as in items, where `a` and `A` are two groups
    if len(nameless := about[about["item"] == ""]):
        raise InputError(f"{where(nameless)}: the item is blank; name it on every row")
    if _SUMMARY.fullmatch(key(last := about["item"].iloc[-1])):
        raise InputError(f'{where(about.tail(1))}: "{last}" looks like a summary, not an item; delete or rename it')
    long = "rater" in table.columns or ("score" in table.columns and about.duplicated(["item", *_ABOUT[1:]]).any())
    for needed in ("rater", "score") if "axis" in table.columns else ("rater",):
        if long and needed not in table.columns:
            raise InputError(f"{table.name} has no column {needed}; map yours with --column {needed}=YOUR_HEADER")
    if "judgelab_format" in table.columns:
        parts = _from_score_file(table, about.assign(kind="judge", rater=table.words("judge")))
    elif not long:
        parts = [about.assign(rater=table.headers[name], score=table.words(name)) for name in _rater_columns(table)]
    elif "score" in table.columns:
        parts = [about.assign(rater=table.names("rater"), score=table.words("score"))]
    else:
        parts = [about.assign(rater=table.names("rater"), axis=n, score=table.words(n)) for n in _rating_columns(table)]
    ratings = pd.concat(parts, ignore_index=True)
    if len(nameless := ratings[ratings["rater"] == ""]):
        raise InputError(f"{where(nameless)}: the rater is blank; name one on every row")
    for name in ("kind", "axis", "order"):
        ratings[name] = each(ratings[name], key)
    return ratings.assign(axis=ratings["axis"].replace("", ALL), derived=ratings.get("derived", False))


def _from_score_file(table: Table, about: pd.DataFrame) -> list[pd.DataFrame]:
    score_file.check_format(table)
    answered = ~pd.Series(table.words("status")).isin(["failed", "blocked"])
    about = about.assign(derived=False, rubric=table.words("rubric"))
    if "orders.ab" in table.columns:
        parts = [about.assign(order=order, score=table.words(f"orders.{order}")) for order in ("ab", "ba")]
    else:
        parts = [about.assign(axis=axis, score=table.words(column)) for axis, column in score_file.axes(table).items()]
        parts += [about.assign(axis=name, score=table.words(name), derived=True) for name in DERIVED]
    return [part[answered] for part in parts]


def _rating_columns(table: Table) -> dict[str, bool]:
    """The columns that hold numbers (True) or a few short categories (False), and so not the texts or notes."""
    found = {}
    for name in table.columns:
        if name not in _ABOUT and not _NOT_RATINGS.fullmatch(name):
            counts = Counter(table.words(name))
            cells = [cell for cell in counts if key(cell) not in BLANKS]
            words = [cell for cell in cells if number(cell) is None and not TWO_WAYS.fullmatch(cell)]
            filled = sum(counts[cell] for cell in cells)
            numeric = filled > 2 * sum(counts[word] for word in words)
            sentences = sum(counts[word] for word in words if len(word) > 40 or word.count(" ") > 2)
            free_text = len(words) > _MOST_CATEGORIES or 3 * sentences > filled
            if numeric or (cells and not free_text):
                found[name] = numeric
    if not found:
        raise InputError(f"{table.name} holds no ratings; give it `rater` and `score`, or a column for each rater")
    return found


def _rater_columns(table: Table) -> list[str]:
    """The raters of a wide sheet. They share one axis, so words that no other column uses are no ratings."""
    found = _rating_columns(table)
    numeric = sum(found.values()) >= 2
    used = {name: set(map(key, set(table.words(name)))) - set(BLANKS) for name in found}

    def shares_words(name: str) -> bool:
        return any(used[name] & words for other, words in used.items() if other != name)

    raters = [n for n in found if found[n] or (not numeric and (shares_words(n) or HUMAN_NAME.match(n)))] or list(found)
    raters = [name for name in raters if not _SUMMARY.fullmatch(name)] or raters
    if left_out := [table.headers[name] for name in found if name not in raters]:
        warnings.warn(f"{table.name}: not read as raters: {listing(left_out)}", stacklevel=2)
    return raters


def each(column: "pd.Series[Any]", function: Any) -> "pd.Series[Any]":
    """Apply a function once for each distinct cell."""
    return column.map({cell: function(cell) for cell in column.unique()})


def where(rows: pd.DataFrame) -> str:
    return f"{rows['file'].iloc[0]} row {rows['row'].iloc[0]}"
