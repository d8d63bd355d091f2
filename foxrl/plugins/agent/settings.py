"""The built-in agents' settings and needs, apart from torch, so that a bad one is refused at once."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from foxrl.config.validate import Names, Share, Text
from foxrl.errors import FoxrlError
from foxrl.learn.all_actions.settings import AllActionsSettings as AllActionsSettings
from foxrl.learn.flow.settings import FlowSettings
from foxrl.learn.ppo.settings import PpoSettings as PpoSettings


@dataclass(frozen=True, eq=False, repr=False)
class DqnSettings:
    rounds: PositiveInt | None
    episodes_per_round: PositiveInt
    updates_per_round: Annotated[int, Field(ge=1, le=100_000)] | None
    batch_size: PositiveInt | None
    stretch: PositiveInt
    replay_episodes: PositiveInt
    gamma: Share | None
    n_step: Annotated[int, Field(ge=1, le=100)] | None
    double_q: bool
    target_every: PositiveInt
    optimizer: Literal["adamw", "sgd"]
    lr: PositiveFloat
    final_lr_share: Share
    weight_decay: NonNegativeFloat
    grad_clip: PositiveFloat
    averaging: Annotated[float, Field(gt=0, le=1)]
    reward_scale: PositiveFloat | None
    terminal_reward: bool
    imitation: NonNegativeFloat
    final_imitation_share: Annotated[float, Field(gt=0, le=1)]
    imitation_falls_in: Annotated[float, Field(gt=0, le=1)]
    validate_every: PositiveInt | None
    check_every: PositiveInt
    stop_on_kill: bool
    remove_luck: bool = False

    per_member = frozenset(
        {
            *("gamma", "lr", "final_lr_share", "weight_decay", "grad_clip", "averaging", "target_every"),
            *("reward_scale", "imitation", "final_imitation_share"),
        }
    )

    def __post_init__(self) -> None:
        if self.terminal_reward:  # it pays the true result
            object.__setattr__(self, "remove_luck", False)
        if self.replay_episodes < self.episodes_per_round:
            raise FoxrlError(
                f"agent.replay_episodes={self.replay_episodes} cannot hold one round of "
                f"agent.episodes_per_round={self.episodes_per_round}. Raise it."
            )


@dataclass(frozen=True, eq=False, repr=False)
class FlowmapSettings(FlowSettings):
    dataset: Text | None
    demonstrators: Names | None
    demonstrations: PositiveInt
    demonstration_noise: NonNegativeFloat
    width: Annotated[int, Field(ge=1, le=4096)]
    layers: Annotated[int, Field(ge=1, le=16)]
    time_frequencies: Annotated[int, Field(ge=0, le=256)]
    chunk: Annotated[int, Field(ge=1, le=64)]
    explore_with: Literal["one_step", "selector"]

    provides = frozenset({"a flow map"})
    needs = frozenset({"continuous actions", "a flow-map selector", "ungated orders"})
    lacks = frozenset({"head"})
    selects_in_tests = True
    not_for: ClassVar = {"task.learn_from": "Choose what it clones with agent.demonstrators."}
    per_member = frozenset(
        {
            *("gamma", "lr", "final_lr_share", "tau", "reward_scale", "exploration_noise"),
            *("eta", "adaptive_eta", "beta", "online_cloning", "loss"),
        }
    )

    def __post_init__(self) -> None:
        if self.demonstrators == [] and not self.dataset:
            raise FoxrlError(
                "agent.demonstrators=[] leaves nothing to clone. Name one, or give agent.dataset."
            )
        warmup, anneal_end = self.curriculum
        if warmup >= self.offline_updates:
            raise FoxrlError(
                f"agent.warmup={warmup} outlasts agent.offline_updates={self.offline_updates}, so the actor "
                "would never learn to jump. Lower it."
            )
        if anneal_end < warmup:
            raise FoxrlError(f"agent.anneal_end={anneal_end} comes before agent.warmup={warmup}. Raise it.")
