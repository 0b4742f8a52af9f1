"""Would other rules do better on the same replies, and on items that they were not fitted to?"""

from pathlib import Path
from typing import Any, Unpack

import numpy as np

from judgelab import stats
from judgelab.data import files, workspace
from judgelab.data.tables import Source
from judgelab.errors import InputError
from judgelab.judges import JudgeSpec, Panel
from judgelab.report.blocks import Block, Intervals, Note, Report, Table
from judgelab.rubric import RubricSpec, load_rubric
from judgelab.scoring.pipeline import Job
from judgelab.scoring.scored import Scored
from judgelab.studies import folds as cross_validation
from judgelab.studies.exam import Exam
from judgelab.studies.marking import best_constant
from judgelab.studies.pairs import SIGNIFICANT, is_real, p_text, points
from judgelab.studies.result import Result
from judgelab.studies.rule_search import RuleSearch
from judgelab.studies.session import Options, Session, study


@study
def calibrate(
    golden: Source,
    judge: JudgeSpec = None,
    rubric: RubricSpec = "correction",
    *,
    folds: int = 5,
    write: bool = False,
    **options: Unpack[Options],
) -> "Calibration":
    """Search thresholds, weights and one-axis rules. With `write`, save the proposal as the next version."""
    session = Session(options)
    rubric = load_rubric(rubric)
    items = session.items(golden, rubric, golden=True)
    if not 2 <= folds <= len({item.group for item in items.items}):
        raise InputError("--folds must be from 2 to the number of groups in the golden set")
    if isinstance(asked := session.judge(judge), Panel):
        raise InputError("a panel's ties depend on its members' own verdicts; calibrate one member instead")
    [scored] = session.score([Job(items, asked, rubric)])
    result = Calibration(scored, folds)
    if write and result.changes and result.complete:
        result.write()
    return session.log(result)


class Calibration(Result):
    """Only out-of-fold accuracy is reported: that of the search, not of the one proposal fitted to everything."""

    kind = "calibrate"

    def __init__(self, scored: Scored, folds: int = 5) -> None:
        super().__init__(scored.signature)
        self.exam = Exam(scored)
        self.folds = folds
        self.written: Path | None = None
        rubric, marks, seed, repeats = (scored.rubric, self.exam.marks, self.signature.seed, self.signature.repeats)
        self.proposal, self.changes = rubric, list[str]()
        has_scores = np.array([bool(row.answer.scores) for row in marks.rows], dtype=bool)
        rows = [row for row in marks.rows if row.answer.scores]
        out_of_fold = np.zeros(len(rows), dtype=bool)
        if rows:
            search = RuleSearch(rubric, rows)
            for held_out in cross_validation.folds([row.item.group for row in rows], folds, seed):
                out_of_fold[held_out] = search.fit(~held_out, repeats)[2][held_out]
            self.proposal, self.changes, _ = search.fit(np.ones(len(rows), dtype=bool), repeats)
        right = np.zeros(len(marks.rows), dtype=bool)  # an invalid reply is wrong under any rule
        right[has_scores] = out_of_fold
        before, after, groups = marks.hits, marks.per_item(right), marks.groups
        self.current_accuracy = self.exam.accuracy
        self.out_of_fold_accuracy = stats.proportion(after, groups)
        self.gain = stats.paired_difference(before, after, groups, seed=seed)
        self.p_value = stats.sign_flip_test(after - before, groups, seed=seed)
        # Rules can gain by giving every item the verdict that most labels expect, which reads nothing.
        lead = after - marks.per_item(best_constant(rubric, [row.item.label for row in marks.rows]))
        self._reads = bool(lead.sum() > 0 and stats.sign_flip_test(lead, groups, seed=seed) < SIGNIFICANT)
        gained = is_real(self.gain, self.p_value) and (self.gain.value or 0) > 0
        self.real_gain = bool(self.changes) and gained and self._reads

    @property
    def complete(self) -> bool:
        return self.exam.complete

    @property
    def conclusion(self) -> str:
        if self.current_accuracy.value is None:
            return "Cannot tell: the judge answered no item."
        if not self.changes:
            return f"Keep {self.signature.rubric}: no change to its thresholds, weights or rules does better."
        gain = f"{points(self.gain)} out of fold, {p_text(self.p_value)}"
        if self.real_gain:
            return f"The proposal gains {gain}."
        why = "" if self._reads else ", and it does not beat giving every item one verdict"
        return f"Keep {self.signature.rubric}: the gain is noise, {gain}{why}."

    def write(self) -> Path:
        """Save the proposal in the workspace as the next version, which the rubric's name then means."""
        name, current = self.proposal.name, self.exam.scored.rubric
        try:
            version = max(load_rubric(name).version, current.version) + 1
        except InputError:  # the rubric came by path, and has no version here yet
            version = current.version + 1
        path = workspace.root() / "rubrics" / f"{name}_v{version}.yaml"
        if path.exists():
            raise InputError(f"{path} is in the way; move it")
        description = f"Calibrated on {self.signature.data} with {self.signature.judge}: {'; '.join(self.changes)}."
        new = self.proposal.model_copy(
            update={"version": version, "supersedes": current.ref, "description": description}
        )
        with files.whole(path) as draft:
            draft.write_text(new.to_yaml(), encoding="utf-8")
        self.written = path
        return path

    def figures(self) -> dict[str, Any]:
        names = (
            "current_accuracy",
            "out_of_fold_accuracy",
            "gain",
            "p_value",
            "real_gain",
            "changes",
            "folds",
            "written",
        )
        return {
            **{name: getattr(self, name) for name in (*names, "conclusion")},
            "verdicts": self.proposal.to_dict()["verdicts"],
            "weights": {name: float(axis.weight) for name, axis in self.proposal.axes.items()},
            "diagnosis": self.exam.diagnosis,
            "counts": self.exam.counts,
            "calls": self.exam.calls,
        }

    def records(self) -> list[dict[str, Any]]:
        return [{"step": n, "change": change} for n, change in enumerate(self.changes, 1)]

    def report(self) -> Report:
        accuracy = {self.signature.rubric: self.current_accuracy, "calibrated, out of fold": self.out_of_fold_accuracy}
        blocks: list[Block] = [
            *self.exam.state_notes(),
            Intervals(f"Accuracy, in {self.folds} folds by group", accuracy),
            Intervals("Paired gain", {"gain": self.gain}, None),
            Table("Proposed changes", self.records()),
            Note(self.conclusion, "answer"),
        ]
        if self.written:
            blocks.append(Note(f'Wrote rubrics/{self.written.name}; "{self.proposal.name}" now means that version.'))
        elif self.real_gain:
            blocks.append(Note("--write, or .write(), saves it as the next version.", "quiet"))
        return Report(f"Calibration: {self.signature.judge} on {self.signature.data}", blocks)
