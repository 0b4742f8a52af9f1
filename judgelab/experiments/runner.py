"""Running an experiment's cells side by side, and the table that they add up to."""

import base64
import datetime
import os
import re
import secrets
import subprocess
import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import yaml
from pydantic_core import from_json

from judgelab import judges, tracking
from judgelab.data import workspace
from judgelab.experiments.definition import Experiment, load_experiment
from judgelab.report.blocks import Block, Intervals, Note, Report, Table
from judgelab.report.progress import ProgressBar
from judgelab.scoring import guard
from judgelab.scoring.scored import Signature
from judgelab.sidecar import SidecarError
from judgelab.stats import Estimate
from judgelab.studies import history, logbook
from judgelab.studies.result import BAD_INPUT, Result


@dataclass(frozen=True)
class Cell:
    """One run of the notebook."""

    id: str
    name: str
    parameters: dict[str, Any]
    notebook: Path
    answer: str = ""  # what its last code cell printed
    error: str | None = None
    bad_input: bool = False

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def run(
    experiment: str | os.PathLike[str] = "quickstart",
    parameters: Mapping[str, Any] | None = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> "ExperimentRun":
    """Run a notebook for each cell of an experiment's grid, `jobs` at a time. A failed cell stops no other."""
    plan = load_experiment(experiment, parameters or {})
    with suppress(SidecarError):
        tracking.warm_up()
    stamp = f"{datetime.datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    folder = workspace.state("runs", plan.name, stamp)
    env = {
        **os.environ,
        "JUDGELAB_HOME": str(workspace.root()),
        **({"JUDGELAB_SCHEDULER": scheduler} if scheduler else {}),
    }
    cells = [_cell(plan, number, folder) for number in range(len(plan.cells))]
    bar = ProgressBar("notebooks")
    bar(0, len(cells))
    pool = ThreadPoolExecutor(jobs or min(8, max(2, os.cpu_count() or 2)))
    done, runs = [], []
    try:
        running = [pool.submit(_execute, plan.notebook, cell, env) for cell in cells]
        from nbconvert import HTMLExporter  # slow, so it is imported while the notebooks run

        exporter = HTMLExporter(require_js_url="", mathjax_url="", mermaid_js_url="", jupyter_widgets_base_url="")
        for future in running:
            done.append(cell := future.result())
            runs += _publish(cell, exporter)
            bar(len(done), len(cells))
    finally:
        pool.shutdown(cancel_futures=True)
        bar.close()
    return ExperimentRun(plan.name, done, runs, folder)


def _cell(plan: Experiment, number: int, folder: Path) -> Cell:
    parameters = plan.cells[number]
    name = " / ".join(str(parameters[key]) for key in plan.varied) or plan.notebook.stem
    slug = re.sub(r"[^\w@.]+", "-", name).strip("-")[:60]
    return Cell(secrets.token_hex(8), name, parameters, folder / f"{number + 1}-{slug}.ipynb")


def _execute(notebook: Path, cell: Cell, env: Mapping[str, str]) -> Cell:
    command = [sys.executable, "-m", "papermill", str(notebook), str(cell.notebook), "--no-progress-bar"]
    command += ["--no-request-save-on-cell-execute"]
    if cell.parameters:
        command += [
            "--parameters_base64",
            base64.b64encode(yaml.safe_dump(cell.parameters).encode()).decode(),
        ]
    env = {**env, logbook.CELL_VARIABLE: cell.id}
    ended = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
    cells = from_json(cell.notebook.read_bytes())["cells"] if cell.notebook.exists() else []
    outputs = [each["outputs"] for each in cells if each.get("outputs")]
    if ended.returncode == 0:
        printed = ["".join(out["text"]) for last in outputs[-1:] for out in last if out.get("name") == "stdout"]
        return replace(cell, answer="".join(printed).strip())
    for error in (out for each in outputs for out in each if out["output_type"] == "error"):
        ours = error["ename"] in ("InputError", "JudgeError")
        return replace(
            cell,
            error=guard.redact(("" if ours else f"{error['ename']}: ") + error["evalue"]),
            bad_input=ours,
        )
    return replace(cell, error=guard.redact(ended.stderr.strip().rpartition("\n")[2] or "papermill was stopped"))


def _publish(cell: Cell, exporter: Any) -> list[dict[str, Any]]:
    """Log the executed notebook, and its HTML since the UI cannot show a notebook, to the runs that it made."""
    if not cell.notebook.exists():
        return []
    page = cell.notebook.with_suffix(".html")
    page.write_text(exporter.from_filename(str(cell.notebook))[0], encoding="utf-8")
    runs = history.run_records({"cell": cell.id})
    tracking.attach([run["run_id"] for run in runs], [cell.notebook, page])
    return [{**run, "cell": cell.name} for run in reversed(runs)]


class ExperimentRun(Result):
    kind = "run"

    def __init__(self, name: str, cells: list[Cell], runs: list[dict[str, Any]], folder: Path) -> None:
        super().__init__(Signature(data=name))
        self.cells, self.runs, self.folder = cells, runs, folder
        self.failed = [cell for cell in cells if cell.error]
        self.calls = int(sum(run.get("calls") or run.get("partial/calls") or 0 for run in runs))

    @property
    def complete(self) -> bool:
        return not self.failed and all(run["complete"] for run in self.runs)

    @property
    def exit_status(self) -> int:
        return BAD_INPUT if all(cell.bad_input for cell in self.cells) else super().exit_status

    def figures(self) -> dict[str, Any]:
        about = {"experiment": self.signature.data, "folder": self.folder, "calls": self.calls}
        return {**about, "cells": self.cells, "failed": len(self.failed), "runs": self.runs}

    def records(self) -> list[dict[str, Any]]:
        """Each exam once, best first; or every run, where there is no exam."""
        exams = {(r["judge"], r["rubric"], r["data"]): r for r in self.runs if r["kind"] == "exam"}
        lines = [
            {name: run[name] for name in ("judge", "rubric", "data")}
            | {"accuracy": _accuracy(run), "kappa": run["kappa"], "cost_per_1000": run["cost_per_1000"]}
            for run in sorted(exams.values(), key=lambda run: (not run["complete"], -(run["accuracy"] or 0)))
        ]
        return lines or [{name: run[name] for name in ("kind", "judge", "rubric", "data")} for run in self.runs]

    def report(self) -> Report:
        ran = f"{len(self.cells) - len(self.failed)} of {len(self.cells)} notebooks ran"
        blocks: list[Block] = [Note(f"{ran}, with {len(self.runs)} MLflow runs and {self.calls:,} calls.", "quiet")]
        if any(judge in judges.EMBEDDED[:2] for run in self.runs for judge in (run["judge"] or "").split(", ")):
            blocks.append(
                Note(
                    "llm-a and llm-b are bundled, model-labelled recordings. Set JUDGE_MODEL to examine yours.",
                    "quiet",
                )
            )
        for cell in self.cells:
            name = f"{cell.name}: " if len(self.cells) > 1 else ""
            blocks.append(Note(f"{name}failed: {cell.error}", "warning") if cell.error else Note(name + cell.answer))
        lines = self.records()
        accuracy = {f"{r['judge']} / {r['rubric']} / {r['data']}": r["accuracy"] for r in lines if "accuracy" in r}
        blocks += [Table("Scorecard", lines), Intervals("Accuracy", accuracy, plot_only=True)]
        where = (
            self.folder.relative_to(workspace.root()) if self.folder.is_relative_to(workspace.root()) else self.folder
        )
        blocks.append(
            Note(
                f"Next: open the executed notebooks in {where}, or run `judgelab ui` to compare the runs.",
                "answer",
            )
        )
        return Report(f"Experiment: {self.signature.data}", blocks)


def _accuracy(run: Mapping[str, Any]) -> Estimate:
    if run["accuracy"] is None:
        return Estimate.undefined("the run is incomplete")
    return Estimate(
        run["accuracy"], run["accuracy_low"], run["accuracy_high"], int(run["n"]), "as logged", percent=True
    )
