"""Small inputs that many tests share."""

import json
from pathlib import Path

import yaml

import judgelab


def pairs(n, **columns):
    """n different items. A column is given as a list to cycle through."""
    return [
        {"id": f"i{i}", "original": f"Teh text number {i}.", "revised": f"The text number {i}."}
        | {name: values[i % len(values)] for name, values in columns.items()}
        for i in range(n)
    ]


def write_jsonl(path, rows):
    Path(path).write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")
    return path


def read_jsonl(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def write_yaml(path, content):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(yaml.safe_dump(content, allow_unicode=True, sort_keys=False), encoding="utf-8")
    return path


def rubric_like(base="correction@2", **changes):
    return judgelab.Rubric.model_validate(judgelab.load_rubric(base).to_dict() | changes)
