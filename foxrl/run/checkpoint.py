"""A policy on disk. It holds only tensors and plain values, so loading it runs no code."""

import io
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from foxrl.errors import FoxrlError, check_format
from foxrl.files import write_whole
from foxrl.learn.agent import Policy
from foxrl.run.plan import Plan

FORMAT = 1

Stored = Mapping[str, Any]  # docs/runs.md gives its keys


def save_policy(path: Path, policy: Policy, about: Stored) -> None:
    buffer = io.BytesIO()
    torch.save({"format": FORMAT, **about, **stored_policy(policy)}, buffer)
    write_whole(path, buffer.getvalue())


def stored_policy(policy: Policy) -> dict[str, Any]:
    return {
        "threshold": float(policy.threshold),
        "attenuation": float(policy.attenuation),
        "state_dict": {
            name: tensor.to("cpu", copy=True) for name, tensor in policy.network.state_dict().items()
        },
    }


def read_checkpoint(path: Path) -> Stored:
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():  # torch does not look at the checksums
                raise ValueError(path)
        stored: Stored = torch.load(path, map_location="cpu", weights_only=True)
        version = stored["format"]
    except Exception as error:  # torch raises half a dozen kinds for a damaged file
        raise FoxrlError(f"{path} is damaged, or is not a foxrl checkpoint.") from error
    check_format(path, version, FORMAT)
    return stored


def policies_in(stored: Stored, plan: Plan) -> tuple[Policy, Policy]:
    """As trained, and as it was before. Both are on the CPU."""

    def policy(own: Stored) -> Policy:
        network = plan.network(len(stored["inputs"]), stored["actions"])
        network.load_state_dict(own["state_dict"])
        return Policy(network.eval(), own["threshold"], own["attenuation"])

    return policy(stored), policy(stored["untrained"])
