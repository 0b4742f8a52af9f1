"""One table of ratings for humans and judges alike, from long tables, wide sheets and score files."""

import os
import re
import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import pandas as pd

from judgelab.data import score_file, workspace
from judgelab.data.items import ReadOptions
from judgelab.data.tables import TWO_WAYS, Source, Table, key, number, read_table
from judgelab.errors import InputError, listing, nearest

ALL = "all"  # the axis of a table that names none
DERIVED = ("total", "verdict")  # axes that a score file adds to those of its rubric
_ABOUT = ("kind", "axis", "group", "slice", "repeat", "order")
_KINDS = {"judge": "judge", "human": "human", "reference": "human"}
_HUMAN_NAME = re.compile(r"(human|gold|reference|label|annotator|expert|사람|인간|정답|평가자|전문가)", re.IGNORECASE)
_BLANKS = ("", "_", "na", "n/a", "#n/a", "nan", "null", "none")  # in a column of numbers; "-" has the key "_"
_MOST_CATEGORIES = 30
_NOT_RATINGS = re.compile(r"item|id|rater|original|revised|target|context|text|notes?|comments?|unnamed:_\d+")
_SUMMARY = re.compile(r"((grand_)?total|sum|mean|average|avg|합계|총계|평균):?")  # a row or a column of formulas


def read_ratings(
    sources: Sequence[Source],
    options: ReadOptions,
    humans: Collection[str] = (),
    judges: Collection[str] = (),
) -> pd.DataFrame:
    """Columns: item, rater, kind (human or judge), axis, group, slice, repeat, order, score (text) and value.

    `value` is the score as a number on an axis of numbers, and NaN otherwise. A blank score stays, as "".
    """
    ratings = pd.concat([_read(source, options, len(sources) > 1) for source in sources], ignore_index=True)
    ratings["reference"] = ratings["kind"] == "reference"  # held like a human, but never called one
    ratings["kind"] = _kinds(ratings, humans, judges)
    ratings = _meet_on_axes(ratings)
    if wrong := sorted(set(ratings["order"].unique()) - {"", "ab", "ba"}):
        raise InputError(f"{_where(ratings[ratings['order'] == wrong[0]])}: an order is ab or ba, not {listing(wrong)}")
    ratings = _with_values(ratings).drop_duplicates(["item", "rater", "axis", "repeat", "order", "score"])
    twice = ratings[ratings.duplicated(["item", "rater", "axis", "repeat", "order"])]
    if len(twice):
        rater, item = twice.iloc[0][["rater", "item"]]
        raise InputError(
            f'{_where(twice)}: {rater} rates "{item}" twice, differently; add a `repeat` or an `axis` column'
        )
    return ratings


def _read(source: Source, options: ReadOptions, among_others: bool) -> pd.DataFrame:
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
        raise InputError(f"{_where(nameless)}: the item is blank; name it on every row")
    if _SUMMARY.fullmatch(key(last := about["item"].iloc[-1])):
        raise InputError(f'{_where(about.tail(1))}: "{last}" looks like a summary, not an item; delete or rename it')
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
        raise InputError(f"{_where(nameless)}: the rater is blank; name one on every row")
    for name in ("kind", "axis", "order"):
        ratings[name] = _each(ratings[name], key)
    return ratings.assign(axis=ratings["axis"].replace("", ALL), derived=ratings.get("derived", False))


def _from_score_file(table: Table, about: pd.DataFrame) -> list[pd.DataFrame]:
    score_file.check_format(table)
    answered = ~pd.Series(table.words("status")).isin(["failed", "blocked"])
    about = about.assign(derived=False)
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
            cells = [cell for cell in counts if key(cell) not in _BLANKS]
            words = [cell for cell in cells if number(cell) is None and not TWO_WAYS.fullmatch(cell)]
            numeric = sum(counts[cell] for cell in cells) > 2 * sum(counts[word] for word in words)
            free_text = len(words) > _MOST_CATEGORIES or any(len(word) > 40 or word.count(" ") > 2 for word in words)
            if numeric or (cells and not free_text):
                found[name] = numeric
    if not found:
        raise InputError(f"{table.name} holds no ratings; give it `rater` and `score`, or a column for each rater")
    return found


def _rater_columns(table: Table) -> list[str]:
    """The raters of a wide sheet. They share one axis, so a column of words among numbers is none of them."""
    found = _rating_columns(table)
    numeric = sum(found.values()) >= 2
    raters = [name for name in found if found[name] or not numeric]
    raters = [name for name in raters if not _SUMMARY.fullmatch(name)] or raters
    if left_out := [table.headers[name] for name in found if name not in raters]:
        warnings.warn(f"{table.name}: not read as raters: {listing(left_out)}", stacklevel=2)
    return raters


def _kinds(ratings: pd.DataFrame, humans: Collection[str], judges: Collection[str]) -> "pd.Series[str]":
    raters = list(ratings["rater"].unique())
    for name in (*humans, *judges):
        if key(name) not in map(key, raters):
            raise InputError(f'there is no rater "{name}"; {nearest(name, raters)}')
    kinds: dict[str, str] = {}
    stated = ratings[ratings["kind"] != ""].drop_duplicates(["rater", "kind"])
    for n, (rater, kind) in enumerate(zip(stated["rater"], stated["kind"], strict=True)):
        if kind not in _KINDS or kinds.setdefault(rater, _KINDS[kind]) != _KINDS[kind]:
            raise InputError(
                f'{_where(stated.iloc[n:])}: give {rater} one kind: judge, human or reference, not "{kind}"'
            )
    named = {key(name): "human" for name in humans} | {key(name): "judge" for name in judges}
    kinds |= {rater: named[key(rater)] for rater in raters if key(rater) in named}
    unstated = [rater for rater in raters if rater not in kinds]
    sides = set(kinds.values())
    for rater in unstated:
        # Where only judges are known, the rest are the humans; otherwise a name must say so.
        by_name = not humans and _HUMAN_NAME.match(rater)
        kinds[rater] = (
            "human" if by_name or (sides == {"judge"} and not any(map(_HUMAN_NAME.match, unstated))) else "judge"
        )
    if "human" not in kinds.values():
        raise InputError(
            f"which of {listing(raters, 12)} are the humans? Name each with --human, or add a `kind` column"
        )
    return ratings["rater"].map(kinds)


def _meet_on_axes(ratings: pd.DataFrame) -> pd.DataFrame:
    """Keep the axes that humans rated. One overall rating meets a score file's total, or its verdict."""
    human = ratings[ratings["kind"] == "human"]
    overall = [score for score in human.loc[human["axis"] == ALL, "score"].unique() if key(score) not in _BLANKS]
    if overall:
        match = "total" if all(number(score) is not None for score in overall) else "verdict"
        stands_in = ratings["derived"].astype(bool) & (ratings["axis"] == match)
        ratings = ratings.assign(axis=ratings["axis"].mask(stands_in, ALL))
    shared = ratings[ratings["axis"].isin(human["axis"].unique())]
    meeting = set(shared.loc[shared["item"].isin(human["item"].unique()), "rater"].unique())
    if apart := [rater for rater in ratings["rater"].unique() if rater not in meeting]:
        raise InputError(
            f"{listing(apart)} and the humans share no item on any axis. The humans rate items such as "
            f'"{human["item"].iloc[0]}" on {listing(human["axis"].unique())}; use the same ids and axis names'
        )
    return shared


def _with_values(ratings: pd.DataFrame) -> pd.DataFrame:
    values = _each(ratings["score"], number).astype(float)
    scores = _each(ratings["score"], lambda text: key(text) if (n := number(text)) is None else f"{n:g}")
    numbers = values.notna().groupby(ratings["axis"]).transform("sum")
    if len(odd := ratings[_each(ratings["score"], TWO_WAYS.fullmatch).notna()]):
        typed = odd["score"].iloc[0]
        raise InputError(
            f'{_where(odd)}: "{typed}" is ambiguous; write {typed.replace(",", ".")} or {typed.replace(",", "")}'
        )
    is_word = values.isna() & ~scores.isin(_BLANKS)
    words = is_word.groupby(ratings["axis"]).transform("sum")
    numeric = numbers > words
    is_choice = (ratings["order"] != "").groupby(ratings["axis"]).transform("any")
    if len(odd := ratings[numeric & is_word & ~is_choice]):
        raise InputError(
            f'{_where(odd)}: "{odd["score"].iloc[0][:40]}" stands among numbers; correct it or leave it blank'
        )
    return ratings.assign(
        score=scores.mask(numeric & values.isna() & ~is_word, ""), value=values.where(numeric & ~is_choice)
    )


def _each(column: "pd.Series[Any]", function: Any) -> "pd.Series[Any]":
    """Apply a function once for each distinct cell."""
    return column.map({cell: function(cell) for cell in column.unique()})


def _where(rows: pd.DataFrame) -> str:
    return f"{rows['file'].iloc[0]} row {rows['row'].iloc[0]}"
