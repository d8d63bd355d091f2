"""A policy on disk. It holds only tensors and plain values, so loading it runs no code."""

import io
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from foxrl.errors import FoxrlError
from foxrl.files import write_whole
from foxrl.learn.agent import Policy
from foxrl.run.plan import build_network
from foxrl.sim.environment import Environment

FORMAT = 1


def save_policy(path: Path, policy: Policy, config: Mapping[str, Any], environment: Environment) -> None:
    stored = {
        "format": FORMAT,
        "config": dict(config),
        "inputs": list(environment.inputs),
        "orders": list(environment.orders),
        "scaler": asdict(environment.scaler),
        "tick_nano": int(environment.market.feed.tick_nano),
        "threshold": float(policy.threshold),
        "attenuation": float(policy.attenuation),
        "state_dict": {name: tensor.cpu() for name, tensor in policy.network.state_dict().items()},
    }
    buffer = io.BytesIO()
    torch.save(stored, buffer)
    write_whole(path, buffer.getvalue())


def load_policy(path: Path, device: torch.device) -> Policy:
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)
        version = stored["format"]
    except Exception as error:  # torch raises half a dozen kinds for a damaged file
        raise FoxrlError(f"{path} is damaged, or is not a foxrl checkpoint.") from error
    if version != FORMAT:
        raise FoxrlError(f"{path} has format {version}, and this foxrl reads {FORMAT}. Upgrade foxrl.")
    network = build_network(stored["config"], len(stored["inputs"]), len(stored["orders"]))
    network.load_state_dict(stored["state_dict"])
    return Policy(network.to(device).eval(), stored["threshold"], stored["attenuation"])
