"""The contracts of encoders and heads."""

from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from foxrl.contracts.model import Lesson
from foxrl.learn.network import start_encoder, step_encoder
from foxrl.testing.parts import Build, require, require_close, require_shape, stored

_INPUTS, _ACTIONS, _BATCH = 7, 4, 3


def check_encoder(build: Build) -> None:
    encoder = _module(build, inputs=_INPUTS)
    for size in ("width", "context"):
        value = getattr(encoder, size, None)
        require(isinstance(value, int) and value > 0, f"An encoder should set `{size}` to a positive integer")
    length, context = 2 * encoder.context + 3, encoder.context
    observations = torch.randn(_BATCH, length, _INPUTS, requires_grad=True)
    features = encoder(observations)
    require_shape(features, (_BATCH, length, encoder.width), "The features")
    _check_gradients(encoder, features)

    with torch.no_grad():
        observations, middle = observations.detach(), length // 2
        require_close(
            encoder(observations[1:2]), features[1:2], "One episode's features should not depend on another's"
        )
        for rows in sorted({1, middle, length - 1}):
            require_close(
                encoder(observations[:, :rows]),
                features[:, :rows],
                "It should be causal: later rows changed earlier features",
            )
        require_close(
            encoder(observations[:, 2:])[:, context - 1 :],
            features[:, context + 1 :],
            f"An output should depend on at most `context` rows, and here it depends on more than {context}",
        )
        memory = start_encoder(encoder, _INPUTS, _BATCH, torch.device("cpu"))
        require(not any(part.any() for part in memory), "`start` should give zeros")
        shapes = [part.shape for part in memory]
        for row in range(length):
            stepped, memory = step_encoder(encoder, observations[:, row].clone(), memory)
            require_close(
                stepped, features[:, row], f"`step` should give what the whole pass gives, at row {row} too"
            )
            require([part.shape for part in memory] == shapes, "`step` should keep the shapes of its memory")
    _check_copies(build, encoder, observations, inputs=_INPUTS)


def check_head(build: Build) -> None:
    head = _module(build, inputs=_INPUTS, actions=_ACTIONS)
    features = torch.randn(_BATCH, 5, _INPUTS)
    outputs = head(features)
    require_shape(outputs, (_BATCH, 5, _ACTIONS, outputs.shape[-1]), "The outputs")
    require_shape(head.values(outputs), (_BATCH, 5, _ACTIONS), "The values")
    require_close(head(features[:, 2]), outputs[:, 2], "A row's outputs should not depend on other rows")
    _check_copies(build, head, features, inputs=_INPUTS, actions=_ACTIONS)
    if "a distribution" in getattr(head, "provides", ()):
        for level in (0.0, 1 - 2**-24):
            drawn = head.quantile(outputs[:, 0], torch.full((_BATCH, _ACTIONS), level))
            require_shape(drawn, (_BATCH, _ACTIONS), f"The quantiles at the level {level:.2f}")

    states, actions = torch.eye(_INPUTS)[:1].expand(_ACTIONS, -1), torch.arange(_ACTIONS)

    def loss(following: Tensor) -> Any:
        with torch.no_grad():
            now, then = head(states), head(following)
        rewards = (actions == 2).float() - 0.5
        return head.loss(Lesson(head(states), now, then, then, actions, rewards, torch.zeros(_ACTIONS)))

    losses, metrics = loss(states)
    require_shape(losses, (_ACTIONS,), "The loss, which has a number for each transition,")
    require(
        all(isinstance(metric, Tensor) and not metric.ndim for metric in metrics.values()),
        "Metrics should be scalar tensors",
    )
    require_close(
        loss(3 * torch.randn_like(states))[0],
        losses,
        "With a discount of zero, the next state should not count",
    )
    _check_gradients(head, losses)
    optimizer = torch.optim.Adam(head.parameters(), 0.02)
    for _ in range(150):
        optimizer.zero_grad()
        loss(states)[0].mean().backward()
        optimizer.step()
    require(head.values(head(states))[0].argmax() == 2, "Its loss should teach it which action pays most")


def _module(build: Build, **sizes: int) -> Any:
    module = build(**sizes)
    require(isinstance(module, nn.Module), "It should be a torch.nn.Module")
    with torch.no_grad():
        for weight in module.parameters():  # a layer that starts at zero would hide a fault
            weight += 0.1 * torch.randn_like(weight)
    return module.eval()


def _check_gradients(module: nn.Module, outputs: Tensor) -> None:
    require(outputs.requires_grad, "Gradients should pass through it")
    (outputs * torch.randn_like(outputs)).sum().backward()
    for name, weight in module.named_parameters():
        is_reached = weight.grad is not None and weight.grad.isfinite().all()
        require(is_reached or not weight.requires_grad, f"The parameter {name} should get a finite gradient")


@torch.no_grad()
def _check_copies(build: Build, module: nn.Module, inputs: Tensor, /, **sizes: int) -> None:
    expected = module(inputs)
    require_close(module(inputs), expected, "In eval mode it should give the same for the same input")
    require_close(deepcopy(module)(inputs), expected, "A deep copy should give the same")
    loaded = build(**sizes).eval()
    loaded.load_state_dict(stored(module.state_dict()))
    require_close(loaded(inputs), expected, "Its state_dict should hold all that it learns")
