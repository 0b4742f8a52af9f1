"""Printing a result, or the one message that says why there is none."""

import json
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

import judgelab
from judgelab.errors import InputError

_INTERRUPTED = 130


@contextmanager
def explained() -> Iterator[None]:
    warnings.showwarning = lambda message, *_, **__: click.echo(f"warning: {message}", err=True)
    try:
        yield
    except (InputError, OSError) as error:
        from judgelab.scoring.guard import redact

        cause = str(error) if isinstance(error, InputError) else f"{error}; check the path and the disk space"
        click.echo(f"error: {redact(cause)}", err=True)
        sys.exit(2)
    except KeyboardInterrupt:
        click.echo("interrupted: the replies so far are stored, and a rerun goes on from them", err=True)
        sys.exit(_INTERRUPTED)


def print_json(content: object) -> None:
    click.echo(json.dumps(content, ensure_ascii=False, allow_nan=False, indent=1))


def answer(name: str, *args: Any, as_json: bool, **flags: Any) -> None:
    """Call the Python function of that name with the flags that were given, print its result, and exit."""
    with explained():
        given = {flag: value for flag, value in flags.items() if value is not None and value != ()}
        if given.get("track") and not given.get("dry_run"):
            from judgelab import tracking

            tracking.warm_up()  # before the study's own imports, which it then runs beside
        result = getattr(judgelab, name)(*args, **given)
    if as_json:
        print_json(result.to_dict())
        for line in (*getattr(result, "warnings", ()), *getattr(result, "problems", ())):
            click.echo(f"warning: {line}", err=True)
    else:
        from judgelab.report.terminal import show

        show(result.report())
        if result.logged.links:
            click.echo("\nIn MLflow, with `judgelab ui` running:")
        for title, url in result.logged.links.items():
            click.echo(f"  {title}: {url}")
    sys.exit(result.exit_status)
