"""Writes a policy as ONNX, if onnxruntime then acts as the policy does."""

import json
import warnings
from collections.abc import Mapping
from contextlib import closing
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch.fx.experimental.proxy_tensor import make_fx

from foxrl.config.durations import duration_ns, is_duration
from foxrl.config.run import RunConfig
from foxrl.deploy.checking import Agreement, compare
from foxrl.deploy.commands_graph import COLUMNS
from foxrl.deploy.graph import Graph
from foxrl.errors import FoxrlError
from foxrl.files import write_whole
from foxrl.learn.checkpoint import Stored, policies_in
from foxrl.learn.plan import Plan
from foxrl.learn.torch_state import callers_torch_kept
from foxrl.market.records import NANO
from foxrl.messages import silenced
from foxrl.problems.base import open_problem
from foxrl.problems.market import MarketProblem
from foxrl.sim.commands import name_of, row_of
from foxrl.store.folder import VERDICT, file_name_of, read_json, resume_command

FORMAT = 1
OPSET = 20


class Exported(NamedTuple):
    path: Path
    agreement: Agreement
    verdict: str

    def __str__(self) -> str:
        return f"Wrote {self.path}\n{self.agreement}\nThe run's verdict: {self.verdict}"


def export_policy(
    trained: Stored, config: RunConfig, out: Path | None, changed: Mapping[str, Any]
) -> Exported:
    """`changed` is what the user typed, for the record."""
    if missing := [name for name in ("onnx", "onnxruntime", "onnxscript") if not find_spec(name)]:
        raise FoxrlError(f"Exporting needs {missing[0]}. Add foxrl's extra: pip install '.[export]'")
    if not (trained["run"] / VERDICT).exists():
        raise FoxrlError(
            f"{trained['run']} has no verdict yet. To finish it: {resume_command(trained['run'])}"
        )
    if config.names_several:
        raise FoxrlError("An export holds one instrument's scales. Name it with loader.symbol=...")
    symbol = config.symbols[0] if config.symbols else changed.get("loader.symbol")
    out = out or trained["run"] / (f"policy-{file_name_of(symbol)}.onnx" if symbol else "policy.onnx")
    if out.exists() and not _is_ours(out):
        raise FoxrlError(
            f"{out} exists, and is no export of foxrl's. Remove it, or choose another with --out."
        )
    with (
        callers_torch_kept(config.settings.compute),
        closing(open_problem(plan := Plan(config), trained)) as opened,
    ):
        problem: Any = opened
        trained = problem.prepared.trained if isinstance(opened, MarketProblem) else trained
        policy = policies_in(trained, plan)[0]
        engine = problem.engine(policy.network)
        graph = Graph(
            policy, engine.selector, trained["scaler"], problem.actions, getattr(engine, "sim_config", None)
        )
        model = _to_onnx(graph, plan)
        agreement = compare(model.SerializeToString(), graph, engine, policy, problem.test_starts)
    if not agreement.is_good:
        raise FoxrlError(
            f"Nothing was written, since onnxruntime does not act as the policy does. {agreement}"
        )
    verdict = read_json(trained["run"] / VERDICT)
    about = _about(trained, plan, graph, engine) | {
        "verdict": {key: verdict[key] for key in ("verdict", "reason")},
        "changed_since_the_verdict": dict(changed),
        "check": agreement._asdict(),
    }
    model.metadata_props.add(key="foxrl", value=json.dumps(about))
    write_whole(out, model.SerializeToString())
    return Exported(out, agreement, f"{verdict['verdict'].upper()}. {verdict['reason']}")


def _is_ours(path: Path) -> bool:
    import onnx

    try:
        return any(
            entry.key == "foxrl" for entry in onnx.load_model_from_string(path.read_bytes()).metadata_props
        )
    except Exception:  # protobuf's, or the file system's
        return False


def _to_onnx(graph: Graph, plan: Plan) -> Any:
    from onnx.numpy_helper import from_array

    named = graph.blank | graph.optional
    inputs = tuple(named.values())
    traced: Any = graph
    try:
        # Their notices are about torchvision and themselves.
        with silenced("torch.onnx", "onnxscript", "onnx_ir"), warnings.catch_warnings(action="ignore"):
            if getattr(plan.selector, "uses_critics", False):
                # A search follows the critics' slope, and ONNX has no autograd. This spells it out.
                simple: Any = torch.export.default_decompositions().materialize()
                traced = make_fx(lambda *tensors: graph(*tensors), simple)(*inputs)
            program: Any = torch.onnx.export(
                traced.eval(),
                inputs,
                input_names=list(named),
                output_names=graph.outputs,
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
    except RuntimeError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        outside = [str(choice) for choice in plan.config.choices.values() if not choice.plugin.is_built_in]
        raise FoxrlError(
            f"torch cannot export this policy: {cause} Check {' and '.join(outside) or 'its version'}."
        ) from error
    model = program.model_proto
    # An input with a value of its own may be left out.
    model.graph.initializer.extend(from_array(usual.numpy(), name) for name, usual in graph.optional.items())
    for part in (
        model.graph,
        *model.graph.node,
        *model.graph.value_info,
        *model.graph.input,
        *model.graph.output,
    ):
        del part.metadata_props[:]  # they hold stack traces, with this machine's paths
    return model


def _about(trained: Stored, plan: Plan, graph: Graph, engine: Any) -> dict[str, Any]:
    about = {
        "format": FORMAT,
        "foxrl": metadata.version("foxrl"),
        "plugins": plan.config.to_store()["plugins"],
        "state": trained["inputs"],
    }
    if not (sim_config := getattr(engine, "sim_config", None)):
        space = engine.external.space
        if graph.is_flow:
            return about | {"low": space.low.tolist(), "high": space.high.tolist()}
        return about | {
            "actions": [
                torch.tensor(action).tolist() for action in space.to_env(torch.arange(space.size).numpy())
            ]
        }
    interval, loader = trained["seen"]["snapshot_interval"], plan.config.choices["loader"].settings
    rows = [[command._asdict() for command in row_of(order)] for order in sim_config.orders]
    is_numbered = not graph.is_flow and all(isinstance(order, int) for order in sim_config.orders)
    return about | {
        "orders": {code: name_of(code) for code in sim_config.orders} if is_numbered else None,
        "commands": None if graph.is_flow else rows,
        "command_columns": COLUMNS,
        "symbol": sim_config.market.feed.name,
        "lot_size": sim_config.market.feed.lot_size,
        "lots": graph.lots,
        "min_order": sim_config.mandate.min_order,
        "max_position": sim_config.mandate.max_position,
        "horizon": sim_config.horizon,
        "task": plan.config.to_store()["task"],
        "impact": sim_config.costs.impact._asdict(),
        "tick": trained["tick_nano"] / NANO,
        "snapshot_interval": interval,
        "interval_ns": duration_ns(interval) if is_duration(interval) else None,
        **{key: loader.get(key) for key in ("hours", "timezone", "max_gap_s")},
    }
