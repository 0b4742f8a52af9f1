"""What a notebook's parameters stand for. papermill gives a name where the default is a list, so both are taken."""

from collections.abc import Sequence

from judgelab import judges

Names = str | Sequence[str] | None
RECORDINGS_NOTE = (
    "llm-a and llm-b are bundled recordings, model-labelled by the model family that also wrote the items. "
    "Set JUDGE_MODEL to examine your own judge."
)


def names(given: Names) -> list[str]:
    return [name for name in ([given] if isinstance(given, str) else given or []) if name]


def pick_judges(given: Names, *, at_least: int = 1) -> list[str]:
    """The named judges, else JUDGE_MODEL, else the embedded ones; and it prints which they are.

    Embedded judges fill the list up to `at_least`, so that a lone judge has something to be compared with.
    """
    picked = names(given) or judges.default_judges()
    spare = [name for name in judges.EMBEDDED if name not in picked]
    return _announced(picked + spare[: max(0, at_least - len(picked))])


def pick_judge(given: str | None) -> str:
    """The named judge, else JUDGE_MODEL, else the first embedded one; and it prints which it is."""
    return _announced([given or judges.default_judges()[0]])[0]


def is_bundled_recording(name: str) -> bool:
    return name in judges.EMBEDDED and name.startswith("recorded:")


def _announced(picked: list[str]) -> list[str]:
    print(f"Judge{'s' * (len(picked) > 1)}: {', '.join(picked)}")
    if any(map(is_bundled_recording, picked)):
        print(RECORDINGS_NOTE)
    return picked
