"""What verdict.json holds. docs/runs.md explains each key."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict
from typing_extensions import TypedDict  # pydantic refuses that of Python 3.11

from foxrl.doubts import Doubt

FORMAT = 1
_Table = dict[str, Any]


class Interval(TypedDict):
    mean: float
    low: float | None
    high: float | None


class Converted(TypedDict):
    """The results in another unit than the task's."""

    factor: float
    test: dict[str, Interval]
    policy_minus: dict[str, Interval]


class StressRow(BaseModel):
    case: str
    policy: Interval
    minus_benchmark: Interval
    is_binding: bool = False  # a pass must keep a lead in it
    note: Literal["changes nothing", "beyond a replay"] | None = None


class SymbolRow(BaseModel):
    benchmark: str
    test: dict[str, Interval]
    policy_minus: dict[str, Interval]
    test_blocks: int

    @property
    def lead(self) -> Interval:
        return self.policy_minus[self.benchmark]


class Judgement(BaseModel):
    """All that follows from the evidence."""

    format: int = FORMAT
    verdict: Literal["pass", "fail", "inconclusive"]
    reason: str
    doubts: list[Doubt] = []
    unit: str
    benchmark: str
    test: dict[str, Interval]
    policy_minus: dict[str, Interval]
    best_rule: str
    beats_best_rule: bool
    test_episodes: int
    test_blocks: int
    test_blocks_are_days: bool

    # Only a task on a market has the rest.
    in_bps: Converted | None = None
    in_money: Converted | None = None
    optimum: _Table | None = None
    test_trade_rate: float | None = None
    test_lots_per_episode: float | None = None
    result_split: dict[str, float] | None = None
    test_completion_rate: float | None = None
    test_unfilled_share: float | None = None
    limit_orders: _Table | None = None
    break_even_fee_ticks: float | None = None
    break_even_fee_bps: float | None = None
    participation: float | None = None
    share_over_participation: float | None = None
    lead_within_participation: Interval | None = None
    test_days: int | None = None
    cost_analysis: _Table | None = None
    maker_analysis: _Table | None = None
    stress: list[StressRow] | None = None
    by_symbol: dict[str, SymbolRow] | None = None
    lead_in_money: Interval | None = None  # of several instruments
    signal: _Table | None = None

    @property
    def lead(self) -> Interval:
        return self.policy_minus[self.benchmark]


class Verdict(Judgement):
    """With the terms of the run. A plugin's `summary()` may add keys of its own."""

    model_config = ConfigDict(extra="allow")

    warnings: list[str] = []
    evaluation_of: str | None = None
    strategy: _Table | None = None
    task: str
    phase: str
    engine: str
    seed: int
    strict: bool
    data: _Table
    horizon: int
    rules: int | None = None
    earlier_looks: int | None = None
    fee_ticks: float | None = None
    maker_fee_ticks: float | None = None
    taker_fee_ticks: float | None = None
    maker_fee_bps: float | None = None
    taker_fee_bps: float | None = None
    sizes: _Table | None = None
    sizes_given: _Table | None = None
    side: int | None = None
    impact: _Table | None = None
    reaction: _Table | None = None
    twins: _Table | None = None
    latency_us: float | None = None
    pruned_actions: bool | None = None
    n_allowed_actions: int | None = None
    population: _Table | None = None
    folds: list[_Table] | None = None
    explanation: _Table | None = None
    load_seconds: float | None = None

    # An evaluation has none of the rest.
    validation_mean: float = 0.0
    teacher_validation_mean: float | None = None
    steps: int = 0
    updates: int | None = None
    n_episodes: int | None = None
    compile_seconds: float | None = None
    train_seconds: float = 0.0
    learner: str | None = None
    budget: _Table | None = None
    fallback: _Table | None = None
    flowmap: _Table | None = None
    lr: float | None = None
    gamma: float | None = None
    eps_start: float | None = None
    eps_end: float | None = None
    alpha_m: float | None = None
    tau: float | None = None
    reward_scale: float | None = None
    target_update_every: int | None = None
    grad_clip: float | None = None
    c51: bool | None = False
    c51_n_atoms: int | None = 0
    c51_vmin: float | None = 0
    c51_vmax: float | None = 0
    trade_rate_target: float | None = None
    final_stacker_threshold: float | None = None
    final_trade_rate_observed_ema: float | None = None
    final_stacker_kelly_attenuation: float | None = None
    q_init_norm: float | None = None
    q_spread_ema: float | None = None
    action_entropy_ema: float | None = None
    return_vs_random_ema: float | None = None
    early_q_movement_ema: float | None = None
    pass_q_spread: bool | None = None
    pass_entropy: bool | None = None
    pass_rvr: bool | None = None
    pass_early: bool | None = None
    all_pass: bool | None = None
    kc_log: Any = None
    kc_floors: Any = None

    def plain(self) -> dict[str, Any]:
        if self.evaluation_of:
            return self.model_dump(exclude_unset=True)
        return self.model_dump(exclude={"evaluation_of", "strategy"})
