"""The progress bar: text in a terminal, a widget in Jupyter, and nothing for a quick run."""

from typing import Any


class ProgressBar:
    def __init__(self, unit: str = "calls") -> None:
        self._unit = unit
        self._bar: Any = None

    def __call__(self, done: int, total: int) -> None:
        if self._bar is None:
            from tqdm.auto import tqdm

            self._bar = tqdm(total=total, unit=f" {self._unit}", delay=0.5, leave=False, disable=None)
        else:
            self._bar.update()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
