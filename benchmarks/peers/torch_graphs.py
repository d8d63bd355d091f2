"""foxrl's torch modules and losses, with a step and an update each replayed as a CUDA graph. No cubins."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor

from benchmarks.peers.recipe import COST_TICKS, Market, Recipe
from foxrl.learn.dqn import losses
from foxrl.learn.dqn.replay import Replay
from foxrl.learn.network import Network
from foxrl.plugins.selector.epsilon import Epsilon
from foxrl.plugins.selector.thompson import Thompson


def captured(work: Callable[[], None]) -> Callable[[], None]:
    """It runs `work` a few times first, as a capture requires."""
    if not torch.cuda.is_available():
        return work
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            work()
    torch.cuda.current_stream().wait_stream(side)
    with torch.cuda.graph(graph):
        work()
    return graph.replay


class Player:
    def __init__(
        self, recipe: Recipe, market: Market, network: Network, episodes: int, explores: bool
    ) -> None:
        self._recipe, self._network, device = recipe, network, network.head.support.device
        self.market = Market._make(torch.as_tensor(part, device=device) for part in market)
        self._selector = (Thompson() if recipe.thompson else Epsilon(0, 0)) if explores else None
        self._starts, self._position = torch.zeros(2, episodes, dtype=torch.long, device=device)
        self._step = torch.zeros(1, dtype=torch.long, device=device)
        self.epsilon = torch.zeros((), device=device)
        self._memory = [part.clone() for part in network.start(episodes, device)]
        self.observations = torch.zeros(episodes, recipe.horizon, recipe.inputs, device=device)
        self.actions = torch.zeros(episodes, recipe.horizon, dtype=torch.uint8, device=device)
        self.rewards = torch.zeros(episodes, recipe.horizon, device=device)
        self._advance = captured(self._one_step)

    def play(self, starts: Tensor) -> None:
        self._starts.copy_(starts)
        for part in (self._position, self._step, *self._memory):
            part.zero_()
        for _ in range(self._recipe.horizon):
            self._advance()

    @torch.no_grad()
    def _one_step(self) -> None:
        market, head = self.market, self._network.head
        position, rows = self._position, self._starts + self._step
        latest = torch.stack([position.float(), (self._step / self._recipe.horizon).expand(len(rows))], 1)
        seen = torch.cat([market.features[rows], latest], 1)
        observation = torch.nn.functional.pad(seen, (0, self._recipe.inputs - seen.shape[1]))
        outputs, memory = self._network.step(observation, tuple(self._memory))
        if self._selector:
            draws = torch.rand(len(rows), outputs.shape[1] + 2, device=rows.device)
            action = self._selector.select(head, outputs, draws, self.epsilon)
        else:
            action = head.values(outputs).argmax(-1)
        held = market.after[position + 1, action]
        lots = (held - position).abs() + (self._step == self._recipe.horizon - 1) * held.abs()
        new = observation, action.to(torch.uint8), held * market.moves[rows] - COST_TICKS * lots
        for all_steps, latest in zip((self.observations, self.actions, self.rewards), new, strict=True):
            all_steps.index_copy_(1, self._step, latest[:, None])
        for part, latest in zip((position, *self._memory), (held, *memory), strict=True):
            part.copy_(latest)
        self._step += 1


class Trainer:
    def __init__(self, recipe: Recipe, market: Market, network: Network) -> None:
        self._recipe, dqn_config, device = recipe, recipe.dqn_config, network.head.support.device
        self._online, self._target, self._average = (deepcopy(network) for _ in range(3))
        self._player = Player(recipe, market, self._online, dqn_config.episodes, explores=True)
        self._replay = Replay(dqn_config.entries, recipe.horizon, recipe.inputs, 1, device)
        self._replay.discounts[:, :-1] = recipe.gamma
        self._lr, self._filled, self._count = torch.zeros(3, device=device).unbind()
        self._adam = torch.optim.AdamW(
            self._online.parameters(), self._lr, weight_decay=recipe.weight_decay, fused=True, capturable=True
        )
        self._update = captured(self._one_update)

    def train_round(self, index: int, epsilon: float, lr: float) -> None:
        recipe, dqn_config = self._recipe, self._recipe.dqn_config
        player, starts = self._player, self._player.market.starts
        player.epsilon.fill_(epsilon)
        player.play(starts[torch.randint(len(starts), (dqn_config.episodes,), device=starts.device)])
        entries = slice(
            first := index * dqn_config.episodes % dqn_config.entries, first + dqn_config.episodes
        )
        self._replay.observations[entries], self._replay.actions[entries] = (
            player.observations,
            player.actions,
        )
        self._replay.rewards[entries] = player.rewards / recipe.reward_scale
        self._lr.fill_(lr)
        self._filled.fill_(min((index + 1) * dqn_config.episodes, dqn_config.entries))
        for update in range(index * dqn_config.updates, (index + 1) * dqn_config.updates):
            self._update()
            if (update + 1) % recipe.target_every == 0:
                self._target.load_state_dict(self._online.state_dict())

    def _one_update(self) -> None:
        recipe, dqn_config = self._recipe, self._recipe.dqn_config
        head, device = self._online.head, self._replay.device
        episodes = (torch.rand(dqn_config.sequences, device=device) * self._filled).long()
        first = torch.randint(1 - dqn_config.length, recipe.horizon, episodes.shape, device=device) * (
            dqn_config.length < recipe.horizon
        )
        batch = self._replay.sequences(episodes, first, dqn_config.length, recipe.context)
        action = batch.action.flatten()

        def features(network: Network) -> Tensor:
            return network.encoder(batch.observations).take_along_dim(batch.steps[..., None], 1)

        with torch.no_grad():
            outputs = self._target.head(features(self._target))
            now, following = outputs[:, :-1].flatten(0, 1), outputs[:, 1:].flatten(0, 1)
            reward = batch.reward.flatten() + recipe.action_gap * losses.advantage(head.values(now), action)
            best = losses.of_action(following, head.values(following).argmax(-1))
            mass = losses.c51_target(best, reward, batch.discount.flatten(), head.support)
        step_losses = losses.c51_loss(
            head(features(self._online)[:, :-1].flatten(0, 1)), action, mass, head.support, recipe.mean_weight
        )
        self._adam.zero_grad()
        ((step_losses * batch.weight.flatten()).sum() / batch.weight.sum()).backward()
        online: Any = list(self._online.parameters())
        torch.nn.utils.clip_grad_value_(online, recipe.grad_clip, foreach=True)
        self._adam.step()
        with torch.no_grad():
            self._count += 1
            average: Any = list(self._average.parameters())
            steps = torch._foreach_sub(online, average)
            torch._foreach_mul_(steps, self._count.reciprocal().clamp(min=recipe.averaging))
            torch._foreach_add_(average, steps)
