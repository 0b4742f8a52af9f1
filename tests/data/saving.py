"""Rows saved by other libraries than our own writer."""

import csv
import gzip
import io
import json
from pathlib import Path

import openpyxl
import pandas as pd

KINDS = ["csv", "tsv", "jsonl", "json", "xlsx", "parquet", "csv.gz", "jsonl.gz"]


def save(name, rows):
    path = Path(name)
    kind = Path(path.name.removesuffix(".gz")).suffix
    if kind == ".parquet":
        pd.DataFrame(rows).to_parquet(path)
    elif kind == ".xlsx":
        workbook(path, Sheet=[list(rows[0]), *(list(row.values()) for row in rows)])
    else:
        text = io.StringIO()
        if kind == ".json":
            json.dump(rows, text, indent=1)
        elif kind == ".jsonl":
            text.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
        else:
            writer = csv.DictWriter(text, rows[0], delimiter="\t" if kind == ".tsv" else ",")
            writer.writeheader()
            writer.writerows(rows)
        content = text.getvalue().encode()
        path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


def workbook(name, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(name)
    return Path(name)


def typed(text, name="data.csv", encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return Path(name)
