"""The other toolkits, each in an environment of its own under .cache/."""

import subprocess
import sys
from pathlib import Path

from meter import ROOT

REQUIREMENTS = {"autorubric": ["autorubric==1.6.1"], "inspect": ["inspect-ai==0.3.299", "openai"]}


def python_of(peer: str) -> Path:
    """Installs the peer on first use. pip compiles its bytecode."""
    folder = ROOT / ".cache" / "peers" / REQUIREMENTS[peer][0].replace("==", "-")
    python, installed = folder / "bin" / "python", folder / ".installed"
    if not installed.exists():
        print(f"Installing {peer} into {folder}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        install = [python, "-m", "pip", "install", "-qq", "--disable-pip-version-check", *REQUIREMENTS[peer]]
        subprocess.run(install, check=True, stdout=sys.stderr)
        installed.touch()
    return python
