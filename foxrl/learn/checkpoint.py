"""A policy on disk. It holds only tensors and plain values, so loading it runs no code."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from foxrl.config.run import RunConfig
from foxrl.errors import FoxrlError
from foxrl.learn.agent import Policy
from foxrl.learn.network import Network
from foxrl.learn.plan import Plan
from foxrl.learn.stored import read_tensors, write_tensors
from foxrl.store.folder import CHECKPOINT
from foxrl.upgrade import upgraded_checkpoint

FORMAT = 1

Stored = Mapping[str, Any]  # docs/runs.md gives its keys


def save_policy(path: Path, policy: Stored, about: Stored) -> None:
    content = {"format": FORMAT, **about, **policy}
    if own := content.pop("own", None):
        content["instruments"] = {
            symbol: keys | own.get(symbol, {}) for symbol, keys in about["instruments"].items()
        }
    write_tensors(path, content)


def stored_policy(policy: Policy) -> dict[str, Any]:
    own = {"own": {symbol: _weights_of(network) for symbol, network in policy.own}} if policy.own else {}
    return {
        "threshold": float(policy.threshold),
        "attenuation": float(policy.attenuation),
        **_weights_of(policy.network),
        **own,
    }


def _weights_of(network: Network) -> dict[str, Any]:
    return {
        "state_dict": {name: tensor.to("cpu", copy=True) for name, tensor in network.state_dict().items()}
    }


def read_checkpoint(path: Path) -> Stored:
    """As it was written, which is enough for `policies_in`."""
    return read_tensors(path, FORMAT, "checkpoint", "config")


def find_checkpoint(run: Path) -> Stored:
    """`run` is a run's folder, or the checkpoint in it. The folder is added, as "run"."""
    path = run if run.is_file() else run / CHECKPOINT
    if not path.is_file():
        cause = "does not exist" if not run.exists() else f"holds no {CHECKPOINT}"
        hint = "one of the sweep's jobs" if any(run.glob(f"*/{CHECKPOINT}")) else "the folder of a run"
        raise FoxrlError(f"{run} {cause}. Give {hint}.")
    return {**upgraded_checkpoint(read_checkpoint(path)), "run": path.parent}


def plan_on_cpu(stored: Stored) -> Plan:
    """To act with a stored policy and nothing else, so it reads no file of fitted fills."""
    plain = stored["config"]
    fill = {key: None if key == "path" else value for key, value in plain.get("fill", {}).items()}
    return Plan(RunConfig.of(plain, engine="cpu", fill=fill))


def policies_in(stored: Stored, plan: Plan) -> tuple[Policy, Policy]:
    """As trained, and as it was before. Both are on the CPU."""

    def network(saved: Stored) -> Network:
        built = plan.network(len(stored["inputs"]), stored["actions"])
        built.load_state_dict(saved["state_dict"])
        return built.eval()

    def policy(saved: Stored) -> Policy:
        instruments = saved.get("instruments", {}).items()
        own = tuple((symbol, network(keys)) for symbol, keys in instruments if "state_dict" in keys)
        return Policy(network(saved), saved["threshold"], saved["attenuation"], own)

    return policy(stored), policy(stored["untrained"])
