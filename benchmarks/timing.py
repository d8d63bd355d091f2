"""Times a command from the start of its process."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence

FOXRL = [sys.executable, "-m", "foxrl"]
DEMO = ["head=c51", "encoder=mamba2", "actions=pruned"]


def seconds_of(command: Sequence[object], folder: str, **environment: str) -> float:
    began, words = time.perf_counter(), list(map(str, command))
    done = subprocess.run(words, cwd=folder, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{words} ended with status {done.returncode}:\n{done.stderr}")
    return time.perf_counter() - began
