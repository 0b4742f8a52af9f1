import json
import socket
import subprocess
import time
import urllib.request
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

CACHE = Path(__file__).parents[2] / ".cache"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass(frozen=True)
class Llama:
    address: str
    key: str = "a-key-for-loopback"
    context: int = 2048

    def get(self, path):
        request = urllib.request.Request(self.address + path, headers={"Authorization": f"Bearer {self.key}"})
        with DIRECT.open(request, timeout=30) as response:
            return response.read().decode()

    def tokens_written(self):
        """The server's own count, since it started."""
        [line] = (
            line for line in self.get("/metrics").splitlines() if line.startswith("llamacpp:tokens_predicted_total")
        )
        return int(line.split()[1])


@pytest.fixture(scope="session")
def weights():
    path = CACHE / "models" / f"{Path(MODEL).name}.gguf"
    if not path.exists():
        from tests.live.convert import convert  # needs the `live` extra, which the default run lacks

        convert(MODEL, path)
    return path


@pytest.fixture(scope="session")
def llama_server(weights, tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = Llama(f"http://127.0.0.1:{port}")
    command = [CACHE / "llama" / "bin" / "llama-server", "--model", weights, "--alias", "smol", "--metrics"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--api-key", server.key]
    command += ["--parallel", "1", "--ctx-size", str(server.context)]
    log = tmp_path_factory.mktemp("llama") / "server.log"
    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            assert answers(server, process), log.read_text(errors="replace")
            yield server
        finally:
            process.terminate()


@pytest.fixture
def llama(llama_server, home, monkeypatch):
    """The real server, as the default judge."""
    # So small a model can ramble up to the token cap. Favouring the closing quote ends each rationale.
    judge = {"model": "smol", "extra": {"logit_bias": [['"', 10]]}}
    (home / "judgelab.yaml").write_text(json.dumps({"judges": {"smol": judge}}))
    monkeypatch.setenv("JUDGE_API_BASE", f"{llama_server.address}/v1")
    monkeypatch.setenv("JUDGE_API_KEY", llama_server.key)
    monkeypatch.setenv("JUDGE_MODEL", "smol")
    return llama_server


def answers(server, process):
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError):
            return bool(server.get("/health"))
        time.sleep(0.2)
    return False
