"""Starts the MLflow UI on loopback, on the workspace's store."""

import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from dataclasses import dataclass

from judgelab import tracking
from judgelab.data import workspace
from judgelab.errors import InputError
from judgelab.report import links
from judgelab.sidecar import SidecarError
from judgelab.studies import logbook

_START_SECONDS = 120


@dataclass(frozen=True)
class Ui:
    url: str  # opens on the judges, best first
    process: "subprocess.Popen[bytes] | None"  # None where MLFLOW_TRACKING_URI names a server of its own

    def wait(self) -> None:
        if self.process:
            self.process.wait()

    def stop(self) -> None:
        if self.process and self.process.poll() is None:
            if sys.platform == "win32":
                subprocess.run(["taskkill", "/F", "/T", "/PID", str(self.process.pid)], capture_output=True)
            else:
                os.killpg(self.process.pid, signal.SIGTERM)  # MLflow runs the server as a child of its own
            self.process.wait()

    def __enter__(self) -> "Ui":
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()


def ui(port: int | None = None) -> Ui:
    """Start the UI, and return once it answers. With no port: the last one, or else any that is free."""
    try:
        experiment = tracking.experiment_id()
    except SidecarError as error:
        raise InputError(logbook.trouble(error)) from None
    if links.remote():
        return Ui(links.table(experiment, tracking.RANKING_VIEW), None)
    chosen = _free(links.port() if port is None else port) or (None if port else _free(0))
    if not chosen:
        raise InputError(f"port {port} is in use; give --port another, or leave it out")
    links.port_file().write_text(str(chosen))
    log = workspace.state() / "ui.log"
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", tracking.Place.here().uri]
    command += ["--host", "127.0.0.1", "--port", str(chosen), "--workers", "1"]
    # Job runners would take 1.5 GB and double the start-up, and judgelab has no jobs.
    env = {**tracking.QUIET, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", **os.environ}
    with log.open("wb") as output:
        process = subprocess.Popen(
            command, env=env, cwd=log.parent, stdout=output, stderr=output, start_new_session=True
        )
    server = Ui(links.table(experiment, tracking.RANKING_VIEW), process)
    try:
        if _answers(process, chosen):
            return server
        raise InputError(f"the MLflow UI did not start; {log} says why")
    except BaseException:
        server.stop()
        raise


def _free(port: int) -> int | None:
    with suppress(OSError), socket.create_server(("127.0.0.1", port)) as probe:
        return int(probe.getsockname()[1])
    return None


def _answers(process: "subprocess.Popen[bytes]", port: int) -> bool:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), direct.open(f"http://127.0.0.1:{port}/health", timeout=5):
            return True
        time.sleep(0.1)
    return False
