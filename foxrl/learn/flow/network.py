"""All that a flow-map policy is made of, and how it acts."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, layer_norm

from foxrl.learn.flow.actor import FlowActor
from foxrl.learn.flow.search import one_step
from foxrl.learn.network import Memory, Network, start_encoder, step_encoder

_SAMPLES_IN_CACHE = 2048  # of a CPU's core


class TwinCritics(nn.Module):
    """Two action-value networks that share nothing. Their layers are stacked, so one product serves both."""

    def __init__(self, encoders: Sequence[Any], actions: int, width: int, layers: int) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(encoders)
        shapes = list(pairwise([encoders[0].width + actions, *[width] * layers, 1]))
        self.weights = nn.ParameterList(
            torch.stack([nn.init.xavier_uniform_(torch.empty(shape)) for _ in encoders]) for shape in shapes
        )
        self.biases = nn.ParameterList(torch.zeros(len(encoders), 1, outputs) for _, outputs in shapes)
        # With none, the norm would hide the size of the inputs, and show only their direction.
        nn.init.uniform_(self.biases[0], -0.5, 0.5)

    def encode(self, observations: Tensor) -> Tensor:
        """[B, T, C] to [2, B, T, F]."""
        return torch.stack([encoder(observations) for encoder in self.encoders])

    def forward(self, features: Tensor, actions: Tensor) -> Tensor:
        """[2, B, F] and [B, N, D] to [2, B, N]."""
        shape = (len(features), *actions.shape[:2], -1)
        hidden = torch.cat([features[:, :, None].expand(shape), actions.expand(shape)], -1).flatten(1, 2)
        *inner, (last_weight, last_bias) = zip(self.weights, self.biases, strict=True)
        for weight, bias in inner:
            # The norm has no scale or shift of its own, since the next layer has both.
            hidden = layer_norm(gelu(torch.baddbmm(bias, hidden, weight)), weight.shape[-1:])
        return torch.baddbmm(last_bias, hidden, last_weight).view(shape[:-1])


class FlowNetwork(Network):
    """Its `head` is the actor, which plans `chunk` steps at once. `anchor` is the actor as cloned."""

    always_plans = False

    def __init__(
        self,
        encoder: Callable[[], Any],
        inputs: int,
        actions: int,
        chunk: int,
        width: int,
        layers: int,
        frequencies: int,
        explores_with_selector: bool,
    ) -> None:
        actor_encoder = encoder()
        super().__init__(
            actor_encoder, FlowActor(actor_encoder.width, chunk * actions, width, layers, frequencies), inputs
        )
        self.actions, self.chunk, self._explores_with_selector = actions, chunk, explores_with_selector
        self.critics = TwinCritics([encoder(), encoder()], chunk * actions, width, layers)
        self.anchor = deepcopy(Network(self.encoder, self.head, inputs)).requires_grad_(False)

    def set_anchor(self) -> None:
        _copy_actor(self, self.anchor)

    def as_cloned(self) -> "FlowNetwork":
        cloned = deepcopy(self)
        _copy_actor(self.anchor, cloned)
        return cloned

    def start(self, batch: int, device: torch.device) -> Memory:
        """The step, the chunk being played, and then what each encoder remembers."""
        memories = (start_encoder(encoder, self.inputs, batch, device) for encoder in self._encoders())
        return (
            torch.zeros(1, dtype=torch.long, device=device),
            torch.zeros(batch, self.head.actions, device=device),
            *(part for memory in memories for part in memory),
        )

    def draws(self, selector: Any, actions: int) -> int:
        """They are normal: the noise that explores, and then the selector's."""
        count: int = actions + selector.samples * self.head.actions
        return count

    def act(
        self, observation: Tensor, memory: Memory, selector: Any, draws: Tensor, exploration: Tensor | None
    ) -> tuple[Tensor, Tensor, Memory]:
        """`exploration` is the deviation of noise that is added to the action."""
        step, planned, *remembered = memory
        selects = exploration is None or self._explores_with_selector
        features, parts = [], len(remembered) // len(self._encoders())
        for index, encoder in enumerate(
            self._encoders() if selects and selector.uses_critics else [self.encoder]
        ):
            span = slice(index * parts, (index + 1) * parts)
            encoded, remembered[span] = step_encoder(encoder, observation, tuple(remembered[span]))
            features.append(encoded)

        noise = draws[:, self.actions :].unflatten(1, (-1, self.head.actions))
        if self.chunk == 1:
            action = planned = self._plan(selector if selects else None, features, noise)
        else:
            place = step % self.chunk
            if observation.is_cuda or self.always_plans or place == 0:  # a graph cannot skip the work
                planned = torch.where(
                    place == 0, self._plan(selector if selects else None, features, noise), planned
                )
            action, step = planned.unflatten(1, (self.chunk, -1)).index_select(1, place)[:, 0], step + 1
        if exploration is not None:
            action = (action + exploration * draws[:, : self.actions]).clamp(-1, 1)
        return action, action.sum(1), (step, planned, *remembered)

    def _plan(self, selector: Any, features: list[Tensor], noise: Tensor) -> Tensor:
        """`features` are those of the actor, and then of any critics."""
        if selector is None:
            return one_step(partial(self.head, features[0]), noise[:, 0])

        def plan(noise: Tensor, state: Tensor, *judged: Tensor) -> Any:
            def score(actions: Tensor) -> Any:
                return self.critics(torch.stack(judged), actions).amin(0)

            return selector.select(partial(self.head, state[:, None]), score, noise)

        at_once = len(noise) if noise.is_cuda else max(1, _SAMPLES_IN_CACHE // selector.samples)
        return torch.cat(list(map(plan, *(tensor.split(at_once) for tensor in (noise, *features)))))

    def _encoders(self) -> list[Any]:
        return [self.encoder, *self.critics.encoders]


def _copy_actor(source: Network, target: Network) -> None:
    target.encoder.load_state_dict(source.encoder.state_dict())
    target.head.load_state_dict(source.head.state_dict())
