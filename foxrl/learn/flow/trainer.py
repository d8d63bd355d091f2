"""One flow-map policy's training, round by round: first it clones, and then it plays and improves."""

import math
from collections.abc import Mapping
from copy import deepcopy
from typing import Any, cast

import numpy as np
import torch

from foxrl.learn.agent import MemberContext, Policy
from foxrl.learn.engines.base import Diverged, Experience
from foxrl.learn.flow.learner import FlowLearner
from foxrl.learn.flow.losses import curriculum
from foxrl.learn.flow.network import FlowNetwork
from foxrl.learn.flow.replay import ChunkReplay
from foxrl.learn.flow.settings import FlowSettings
from foxrl.offline.transitions import Transitions
from foxrl.sim.config import RolloutParams

_TYPICAL_VALUE = 10.0


class FlowTrainer:
    def __init__(self, ctx: MemberContext, settings: FlowSettings) -> None:
        self.ctx, self._settings, training_data, device = ctx, settings, ctx.training_data, ctx.engine.device
        network = self._network = cast(FlowNetwork, ctx.network.to(device))
        assert training_data.demonstrations is not None
        demonstrations = training_data.demonstrations(ctx.seed)
        self._about = {
            "demonstration_steps": int(demonstrations.lengths.sum()),
            "demonstration_mean": float(demonstrations.returns().mean()),
        }
        self._reward_scale = (
            settings.reward_scale or _typical_return(demonstrations, settings.gamma) / _TYPICAL_VALUE
        )
        rows_a_round = settings.episodes_per_round * (training_data.steps + 1)
        rows = len(demonstrations.rewards) + min(
            settings.online_rounds * rows_a_round, max(settings.replay_steps, rows_a_round)
        )
        self.replay = ChunkReplay(
            rows,
            network.inputs,
            network.actions,
            network.chunk,
            network.encoder.context,
            settings.gamma,
            device,
        )
        self.replay.add(demonstrations)
        self.learner = FlowLearner(network, self.replay, settings, self._reward_scale)
        self._rounds = settings.offline_rounds + settings.online_rounds
        self._keys = ctx.round_keys(self._rounds)
        self._steps = self._episodes = self._updates = self._chosen_round = 0
        ctx.engine.warm_up(network)

    def round(self, index: int) -> None:
        settings, (start_key, action_key, replay_key) = self._settings, self._keys[index]
        online_round = index + 1 - settings.offline_rounds
        is_online = online_round > 0
        row = self._play(start_key, action_key) if is_online else {}
        schedule = self._schedule(is_online)
        learnt = self.learner.learn(schedule, replay_key, is_online)
        self._updates += len(schedule)
        if not all(map(math.isfinite, learnt.values())):
            raise Diverged(f"in round {index + 1}, the loss")
        row |= {f"learn/{name}": mean for name, mean in learnt.items()}
        if online_round == 0:
            self._network.set_anchor()
        if online_round >= 0 and (online_round % settings.validate_every == 0 or index + 1 == self._rounds):
            row["validation/mean"] = self._validate(online_round)
            self.ctx.has_ended = self.ctx.must_end or index + 1 == self._rounds
        self.ctx.metrics.append({"round": index + 1, "steps": self._steps, "updates": self._updates} | row)

    def state(self) -> dict[str, Any]:
        counts = [self._steps, self._episodes, self._updates, self._chosen_round]
        return {"counts": counts, "replay": self.replay.state(), "learner": self.learner.state()}

    def restore(self, state: Mapping[str, Any]) -> None:
        self._steps, self._episodes, self._updates, self._chosen_round = state["counts"]
        self.replay.restore(state["replay"])
        self.learner.restore(state["learner"])

    def summary(self) -> dict[str, Any]:
        settings, last = self._settings, self.ctx.metrics[-1]
        return {
            "learner": self.learner.name,
            "n_episodes": self._episodes,
            "updates": self._updates,
            "lr": settings.lr,
            "gamma": settings.gamma,
            "reward_scale": self._reward_scale,
            "flowmap": self._about
            | {
                "chosen_round": self._chosen_round,
                "predicted_return": last.get("train/predicted_return"),
                "realised_return": last.get("train/realised_return"),
                "disagreement": last["learn/disagreement"] * self._reward_scale,
            },
        }

    def _schedule(self, is_online: bool) -> torch.Tensor:
        """The learning rate falls in each of the two phases."""
        settings, offline = self._settings, self._settings.offline_updates
        online = settings.online_rounds * settings.updates_per_round
        first, count = (offline, online) if is_online else (0, offline)
        rows = []
        for update in range(self._updates, min(self._updates + settings.updates_per_round, first + count)):
            lr = settings.lr * (1 - (update - first) / count * (1 - settings.final_lr_share))
            rows.append((lr, curriculum(update + 1, *settings.curriculum)))
        return torch.tensor(rows)

    def _play(self, start_key: int, action_key: int) -> dict[str, float]:
        ctx, settings = self.ctx, self._settings
        starts = ctx.training_data.drawn_starts(start_key, settings.episodes_per_round)
        rollout_params = RolloutParams(action_key, settings.exploration_noise)
        results, experience = ctx.engine.play(self._network, starts, rollout_params, record=True)
        assert experience is not None
        played = Transitions.of_batch(
            (tensor.cpu().numpy() for tensor in experience), results.lengths, results.cut_short
        )
        self.replay.add(played)
        self._steps, self._episodes = self._steps + int(played.lengths.sum()), self._episodes + len(starts)
        return {
            "train/mean": float(results.returns.mean()),
            "train/trade_rate": results.trade_rate,
            "train/predicted_return": self._predicted_return(experience),
            "train/realised_return": float(played.returns(settings.gamma).mean()),
        }

    @torch.no_grad()
    def _predicted_return(self, experience: Experience) -> float:
        network = self._network
        first = experience.actions[:, : network.chunk].flatten(1)
        planned = torch.nn.functional.pad(first, (0, network.head.actions - first.shape[1]))
        values = network.critics(
            network.critics.encode(experience.observations[:, :1])[:, :, 0], planned[:, None]
        )
        return float(values.amin(0).mean()) * self._reward_scale

    def _validate(self, online_round: int) -> float:
        ctx, validation = self.ctx, self.ctx.validation
        policy = Policy(deepcopy(self._network), ctx.controller.threshold, ctx.controller.attenuation)
        results: Any = policy.play(ctx.engine, validation.starts)
        mean = float(results.returns.mean())
        if validation.offer(mean, lambda: results.rewards, lambda: policy):
            self._chosen_round = online_round
        return mean


def _typical_return(shown: Transitions, gamma: float) -> float:
    return float(np.sqrt(np.mean(shown.returns(gamma) ** 2))) or 1.0
