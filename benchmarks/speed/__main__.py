"""Checks that foxrl and its peers compute the same, and then times them side by side.

Without names it runs all that the machine allows. The peers come with the `peers` extra.
"""

import argparse
import os
from importlib import import_module

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import torch

from foxrl.kernels.driver import why_no_gpu

# Each is a function in one of this package's modules.
PARTS = {
    "check": "checks",
    "training": "throughput",
    "smoke": "races",
    "ppo": "of_ppo",
    "cpu": "on_cpu",
}

parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
parser.add_argument("parts", nargs="*", metavar="part", help=", ".join(PARTS))
given = parser.parse_args()
possible = ["cpu", "ppo"] if why_no_gpu() else [part for part in PARTS if part != "cpu"]
if refused := [part for part in given.parts if part not in (*possible, "cpu")]:
    parser.error(f"{refused[0]} is no part that can run here. {why_no_gpu() or ''}")

torch.set_num_threads(1)
torch.backends.cuda.matmul.allow_tf32 = True
print(f"{'No GPU' if why_no_gpu() else torch.cuda.get_device_name()}, torch {torch.__version__}")
for part in given.parts or possible:
    measure = getattr(import_module(f"benchmarks.speed.{PARTS[part]}"), part)
    print(f"\n{part}: {measure.__doc__}", flush=True)
    measure()
