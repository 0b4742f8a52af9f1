"""MLflow. This is the only module that imports it, and it does so in the sidecar process."""

import json
import os
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from judgelab import sidecar
from judgelab.data import files, workspace

if TYPE_CHECKING:
    from mlflow import MlflowClient

FORMAT = 1
RANKING_VIEW = "judges"
QUIET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",  # the default waits minutes for a server that is down
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    "MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool",  # an idle sidecar holds no file open
}
_COLUMNS = [f"params.`{name}`" for name in ("judge", "rubric", "data")]
_COLUMNS += [f"metrics.`{name}`" for name in ("accuracy", "accuracy_low", "accuracy_high", "kappa", "cost_per_1000")]


@dataclass(frozen=True)
class Place:
    """A tracking store. `state` is set when it is the workspace's own."""

    uri: str
    experiment: str
    state: Path | None

    @classmethod
    def here(cls) -> "Place":
        experiment = os.environ.get("MLFLOW_EXPERIMENT_NAME") or "judgelab"
        if uri := os.environ.get("MLFLOW_TRACKING_URI"):
            if uri.startswith("sqlite:///"):  # the sidecar has a working folder of its own
                uri = f"sqlite:///{Path(uri.removeprefix('sqlite:///')).absolute().as_posix()}"
            return cls(uri, experiment, None if "://" not in uri or uri.startswith("http") else workspace.state())
        state = workspace.state()
        return cls(f"sqlite:///{(state / 'mlflow.db').as_posix()}", experiment, state)

    @property
    def database(self) -> Path | None:
        return Path(self.uri.removeprefix("sqlite:///")) if self.uri.startswith("sqlite:///") else None


@dataclass(frozen=True)
class Run:
    name: str
    params: Mapping[str, object]
    metrics: Mapping[str, float]
    tags: Mapping[str, str]
    artifacts: Path  # a folder
    table: Mapping[str, Sequence[object]] = field(default_factory=dict)


def warm_up() -> None:
    """Open the store in the background."""
    sidecar.start(_experiment, Place.here())


def experiment_id() -> str:
    return sidecar.call(_experiment, Place.here())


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


@contextmanager
def _opened(place: Place) -> Iterator[tuple["MlflowClient", str]]:
    for name, value in QUIET.items():
        os.environ.setdefault(name, value)
    from mlflow import MlflowClient

    database = place.database
    with FileLock(f"{database}.lock") if database else nullcontext():
        if database and not database.exists():
            # Built aside, because a store whose migrations were cut short can never be opened.
            with files.whole(database) as draft:
                MlflowClient(f"sqlite:///{draft.as_posix()}")
        client = MlflowClient(place.uri)
        artifacts = (place.state / "artifacts").as_uri() if place.state else None
        experiment = client.get_experiment_by_name(place.experiment)
        if experiment is None:
            experiment = client.get_experiment(client.create_experiment(place.experiment, artifacts))
        elif experiment.lifecycle_stage == "deleted":
            client.restore_experiment(experiment.experiment_id)
        old = experiment.artifact_location
        if database and database.parent == place.state and old != artifacts and old.endswith(".judgelab/artifacts"):
            _follow_move(database, old, str(artifacts))
        if f"mlflow.sharedViewState.{RANKING_VIEW}" not in experiment.tags:
            _save_view(client, experiment.experiment_id, RANKING_VIEW, "Judges, best first", "tags.ranked = 'true'")
        yield client, experiment.experiment_id


def _follow_move(database: Path, old: str, new: str) -> None:
    """MLflow freezes artifact paths, and has no call to change them when a workspace is moved or copied."""
    with closing(sqlite3.connect(database, timeout=60)) as db, db:
        db.execute("UPDATE experiments SET artifact_location = ? WHERE artifact_location = ?", (new, old))
        db.execute("UPDATE runs SET artifact_uri = replace(artifact_uri, ?, ?)", (old, new))


def _save_view(client: "MlflowClient", experiment: str, key: str, name: str, search_filter: str) -> None:
    """The table shows no metric unless a saved view is opened. Its format is internal: a browser test holds it."""
    state = {
        "selectedColumns": _COLUMNS,
        "columnOrder": _COLUMNS,
        "orderByKey": "metrics.`accuracy`",
        "orderByAsc": False,
        "searchFilter": search_filter,
    }
    view = {"name": name, "createdAt": int(time.time() * 1000), "state": json.dumps(state)}
    client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{key}", json.dumps(view))


def _experiment(place: Place) -> str:
    with _opened(place) as (_, experiment):
        return experiment


def _log(place: Place, runs: Sequence[Run]) -> tuple[str, list[str]]:
    now = int(time.time() * 1000)
    with _opened(place) as (client, experiment):
        from mlflow.entities import Metric, Param

        ids = []
        for run in runs:
            tags = {**run.tags, "judgelab_format": str(FORMAT)}
            ranked = tags.pop("ranked", None)  # set last, so that a half-written run is never ranked
            run_id = client.create_run(experiment, tags=tags, run_name=run.name).info.run_id
            metrics = [Metric(name, value, now, 0) for name, value in run.metrics.items()]
            client.log_batch(run_id, metrics, [Param(name, str(value)[:6000]) for name, value in run.params.items()])
            client.log_artifacts(run_id, str(run.artifacts))
            if run.table:
                client.log_table(run_id, dict(run.table), "items.json")
            if ranked:  # the ranking has one row for each exam: its newest run
                for older in client.search_runs([experiment], _filter({"ranked": "true", "exam": tags["exam"]})):
                    client.set_tag(older.info.run_id, "ranked", "false")
                client.set_tag(run_id, "ranked", ranked)
            client.set_terminated(run_id)
            ids.append(run_id)
        if comparison := runs[0].tags.get("comparison"):
            shown = _filter({"comparison": comparison, "role": "contender"})
            _save_view(client, experiment, comparison, f"Comparison {comparison}", shown)
        return experiment, ids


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
    return {**about, "params": run.data.params, "metrics": run.data.metrics, "tags": run.data.tags}
