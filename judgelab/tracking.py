"""MLflow. This is the only module that imports it, and it does so in the sidecar process."""

import json
import os
import secrets
import sqlite3
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from judgelab import sidecar
from judgelab.data import files, workspace

if TYPE_CHECKING:
    from mlflow import MlflowClient

FORMAT = 1
RANKING_VIEW = "judges"
TABLE = "items.json"
HEADLINE = ("accuracy", "accuracy_low", "accuracy_high", "kappa", "cost_per_1000")
QUIET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",  # the default waits minutes for a server that is down
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
    "MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool",  # an idle sidecar holds no file open
}
_DATABASES = ("sqlite", "postgresql", "mysql", "mssql")
_SAVED_VIEW = "mlflow.sharedViewState."


@dataclass(frozen=True)
class Place:
    """A tracking store. A server keeps its own artifacts, so it has no `state` folder."""

    uri: str  # blank for the workspace's own store
    experiment: str
    state: Path | None

    @classmethod
    def here(cls) -> "Place":
        uri = os.environ.get("MLFLOW_TRACKING_URI", "")
        state = workspace.state() if not uri or uri.startswith(_DATABASES) else None
        return cls(uri, os.environ.get("MLFLOW_EXPERIMENT_NAME") or "judgelab", state)


@dataclass(frozen=True)
class Run:
    name: str
    params: Mapping[str, str]
    metrics: Mapping[str, float]
    tags: Mapping[str, str]
    artifacts: Path  # a folder


def warm_up() -> None:
    """Import MLflow and open the store, in the background. Logging reports any trouble, once replies are safe."""
    with suppress(sidecar.SidecarError, OSError):
        sidecar.start(_warm_up, Place.here())


def store() -> tuple[str, str]:
    """The URI of the store, and the id of the experiment."""
    return sidecar.call(_store, Place.here())


def log(runs: Sequence[Run]) -> tuple[str, list[str]]:
    """The id of the experiment, and of each run."""
    return sidecar.call(_log, Place.here(), runs)


def attach(run_ids: Sequence[str], paths: Sequence[Path]) -> None:
    sidecar.call(_attach, Place.here(), run_ids, paths)


def search(tags: Mapping[str, str]) -> list[dict[str, Any]]:
    """judgelab's runs that have these tags, newest first."""
    return sidecar.call(_search, Place.here(), tags)


def download(run_id: str, folder: Path) -> dict[str, Any]:
    """Copy a run's artifacts into `folder`, and give its summary."""
    return sidecar.call(_download, Place.here(), run_id, folder)


# All below runs in the sidecar.


def _import_mlflow() -> None:
    for name, value in QUIET.items():
        os.environ.setdefault(name, value)
    # MLflow's client runs without these, as mlflow-skinny does, but spends a third of its import on them if it can.
    sys.modules.update(dict.fromkeys(("numpy", "pandas", "pyarrow", "scipy")))  # type: ignore[arg-type]
    import mlflow  # noqa: F401


def _located(place: Place) -> tuple[str, Path | None]:
    """The store's URI, and its file if it is SQLite. SQLAlchemy's versions differ in how they quote a path."""
    if not place.state or (place.uri and not place.uri.startswith("sqlite")):
        return place.uri, None
    from sqlalchemy import make_url

    url = make_url(place.uri or "sqlite://")
    database = Path(url.database).resolve() if url.database else place.state / "mlflow.db"
    return url.set(database=database.as_posix()).render_as_string(), database


@contextmanager
def _opened(place: Place) -> Iterator[tuple["MlflowClient", str]]:
    _import_mlflow()
    from filelock import FileLock
    from mlflow import MlflowClient

    uri, database = _located(place)
    with FileLock(f"{database}.lock") if database else nullcontext():
        if database and not database.exists():
            _create(database)
        client = MlflowClient(uri)
        artifacts = (place.state / "artifacts").as_uri() if place.state else None
        experiment = client.get_experiment_by_name(place.experiment)
        if experiment is None:
            experiment = client.get_experiment(client.create_experiment(place.experiment, artifacts))
        elif experiment.lifecycle_stage == "deleted":
            client.restore_experiment(experiment.experiment_id)
        old = experiment.artifact_location
        if database and database.parent == place.state and old != artifacts and old.endswith(".judgelab/artifacts"):
            _follow_move(database, old, str(artifacts))
        if _SAVED_VIEW + RANKING_VIEW not in experiment.tags:
            ranking = _view("Judges, best first", {"ranked": "true"}, [*HEADLINE, "n"])
            client.set_experiment_tag(experiment.experiment_id, _SAVED_VIEW + RANKING_VIEW, ranking)
        yield client, experiment.experiment_id


def _create(database: Path) -> None:
    """MLflow's migrations run in memory: it is faster, and a store where they were cut short can never be opened."""
    from mlflow import MlflowClient

    memory = f"file:{secrets.token_hex(8)}?mode=memory&cache=shared"
    with closing(sqlite3.connect(memory, uri=True)) as built:
        MlflowClient(f"sqlite:///{memory}&uri=true")
        with files.whole(database) as draft, closing(sqlite3.connect(draft)) as copy:
            built.backup(copy)


def _follow_move(database: Path, old: str, new: str) -> None:
    """MLflow freezes artifact paths, and has no call to change them when a workspace is moved or copied."""
    with closing(sqlite3.connect(database, timeout=60)) as db, db:
        db.execute("UPDATE experiments SET artifact_location = ? WHERE artifact_location = ?", (new, old))
        db.execute("UPDATE runs SET artifact_uri = replace(artifact_uri, ?, ?)", (old, new))


def _view(name: str, tags: Mapping[str, str], metrics: Sequence[str]) -> str:
    """The table shows no metric unless a saved view is opened. Its format is internal: a browser test holds it."""
    widths = {
        "attributes.`Run Name`": 250,
        **{f"metrics.`{metric}`": max(76, 7 * len(metric) + 24) for metric in metrics},
        f"metrics.`{metrics[0]}`": 7 * len(metrics[0]) + 52,  # with the sign that it is sorted by
        "metrics.`n`": 64,
        "params.`data`": 120,
        "params.`judge`": 140,
        "params.`rubric`": 120,
    }
    state = {
        "selectedColumns": list(widths),
        "columnOrder": list(widths),
        "columnWidths": widths,
        "runListHidden": True,  # leaves the width to the items side by side
        "orderByKey": f"metrics.`{metrics[0]}`",
        "orderByAsc": False,
        "searchFilter": _filter(tags),
    }
    return json.dumps({"name": name, "createdAt": int(time.time() * 1000), "state": json.dumps(state)})


def _warm_up(place: Place) -> None:
    _import_mlflow()
    if place.state:  # a server that hangs is waited for once, when there is something to log
        _store(place)


def _store(place: Place) -> tuple[str, str]:
    with _opened(place) as (_, experiment):
        return _located(place)[0], experiment


def _log(place: Place, runs: Sequence[Run]) -> tuple[str, list[str]]:
    with _opened(place) as (client, experiment):
        ids = [_write(client, experiment, run) for run in runs]
        if comparison := runs[0].tags.get("comparison"):
            verdicts = sorted({name for run in runs for name in run.metrics if name.startswith("verdict/")})
            metrics = [*HEADLINE, "n"] if runs[0].tags["kind"] == "exam" else [*verdicts[:8], "cost_per_1000"]
            title = f"Comparison on {runs[0].params['data'][:40]} ({comparison})"
            view = _view(title, {"comparison": comparison, "role": "contender"}, metrics)
            client.set_experiment_tag(experiment, _SAVED_VIEW + comparison, view)
        return experiment, ids


def _write(client: "MlflowClient", experiment: str, run: Run) -> str:
    from mlflow.entities import Metric, Param, RunTag

    info = client.create_run(experiment, run_name=run.name).info
    client.log_artifacts(info.run_id, str(run.artifacts))
    tags = {**run.tags, "judgelab_format": str(FORMAT)}
    if (run.artifacts / TABLE).exists():  # the tag that `log_table` sets, which would need pandas
        tags["mlflow.loggedArtifacts"] = json.dumps([{"path": TABLE, "type": "table"}])
    # The ranking has one row for each exam: its newest run.
    same = _filter({"ranked": "true", "exam": tags["exam"]}) if "exam" in tags else None
    outdated = client.search_runs([experiment], same) if same else []
    # The tags come last, so that a half-written run is neither listed nor ranked.
    client.log_batch(
        info.run_id,
        [Metric(name, value, info.start_time, 0) for name, value in run.metrics.items()],
        [Param(*pair) for pair in run.params.items()],
        [RunTag(*pair) for pair in tags.items()],
    )
    client.set_terminated(info.run_id)
    for older in outdated:
        client.set_tag(older.info.run_id, "ranked", "false")
    return str(info.run_id)


def _attach(place: Place, run_ids: Sequence[str], paths: Sequence[Path]) -> None:
    with _opened(place) as (client, _):
        for run_id in run_ids:
            for path in paths:
                client.log_artifact(run_id, str(path))


def _filter(tags: Mapping[str, str]) -> str:
    """Only our own ids and fixed words are ever searched for, never users' text."""
    if not all(value.isalnum() for value in tags.values()):
        raise ValueError("a tag to search for must be letters and digits")
    return " and ".join(f"tags.{name} = '{value}'" for name, value in tags.items())


def _search(place: Place, tags: Mapping[str, str]) -> list[dict[str, Any]]:
    with _opened(place) as (client, experiment):
        found, token = [], None
        while True:
            page = client.search_runs([experiment], _filter(tags), page_token=token)
            found += [_summary(run) for run in page if "judgelab_format" in run.data.tags]
            if not (token := page.token):
                return found


def _download(place: Place, run_id: str, folder: Path) -> dict[str, Any]:
    with _opened(place) as (client, _):
        run = client.get_run(run_id)
        client.download_artifacts(run_id, "", str(folder))
        return _summary(run)


def _summary(run: Any) -> dict[str, Any]:
    about = {"run_id": run.info.run_id, "name": run.info.run_name, "started": run.info.start_time}
    about["experiment"] = run.info.experiment_id
    return {**about, "params": run.data.params, "metrics": run.data.metrics, "tags": run.data.tags}
