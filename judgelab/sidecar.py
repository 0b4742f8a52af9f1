"""Runs functions in a second Python process, which lives as long as this one.

MLflow takes seconds to import and to open a store. There it does so beside the judge's calls, and its
logging and telemetry settings stay out of the user's process. `multiprocessing` would run the user's
script a second time.
"""

import gc
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
_lock = threading.Lock()


class SidecarError(Exception):
    pass


def start(function: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> None:
    """Begin a call whose result and errors nobody waits for."""
    _exchange(function, args, kwargs, wait=False)


def call(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    result: T = _exchange(function, args, kwargs, wait=True)
    return result


@cache
def _process(owner: int) -> "subprocess.Popen[bytes]":
    """One for each process id, so that a forked child does not write into its parent's pipe."""
    boot = f"import sys; sys.path[:] = {[*map(str, sys.path), str(Path(__file__).parents[1])]!r}"
    return subprocess.Popen(
        [sys.executable, "-c", f"{boot}; from judgelab.sidecar import _serve; _serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # Ctrl-C must not cut a write short
    )


def _exchange(function: Callable[..., Any], args: Any, kwargs: Any, wait: bool) -> Any:
    with _lock:
        if _process(os.getpid()).poll() is not None:
            _process.cache_clear()
        process = _process(os.getpid())
        assert process.stdin and process.stdout
        try:
            pickle.dump((function, args, kwargs, wait, dict(os.environ)), process.stdin)
            process.stdin.flush()
            result, error = pickle.load(process.stdout) if wait else (None, None)
        except BaseException as cause:
            _process.cache_clear()  # its next answer would belong to this call
            process.kill()
            if isinstance(cause, OSError | EOFError):
                raise SidecarError("its process ended") from cause
            raise
    if error is not None:
        raise SidecarError(error)
    return result


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not reach the pipe
    gc.set_threshold(500_000)  # the collector takes a fifth of MLflow's import
    while True:
        try:
            function, args, kwargs, wait, environment = pickle.load(sys.stdin.buffer)
        except EOFError:
            os._exit(0)
        os.environ.clear()
        os.environ.update(environment)
        outcome: tuple[Any, str | None]
        try:
            outcome = function(*args, **kwargs), None
        except Exception as error:
            outcome = None, str(error) or type(error).__name__
        if wait:
            pickle.dump(outcome, answers)
            answers.flush()
