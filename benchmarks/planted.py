"""What rules cost in a market that really answers them, against their cost in a replay of its records.

    python -m benchmarks.planted [--hours 12] [--parents 600]

Each replay fits its impact and its reaction to the first half of the records, and plays the second.
"""

import argparse
import logging
from dataclasses import replace

import numpy as np

from foxrl.baselines.play import play_rule
from foxrl.config.schema import ImpactTerms
from foxrl.contracts.commands import Command
from foxrl.fills.impact_fit import USUAL_HALF_LIFE_NS, ImpactFits
from foxrl.fills.reaction_fit import fit_reaction
from foxrl.market.rows import build_market
from foxrl.sim.commands import packed
from foxrl.slots import Feed
from tests.support.books import TICK
from tests.support.parts import sim_config_of
from tests.support.reacting_market import Planted, ReactingMarket

LOTS, STEPS, STEP_S, WARM_UP_S = 60, 6, 5, 60
WAIT = Command("keep")
RULES = {  # a command for each step
    "cross": [Command("market", lots=LOTS), *[WAIT] * (STEPS - 1)],
    "twap": [Command("market", lots=LOTS // STEPS)] * STEPS,
    "join": [Command("limit", lots=LOTS), *[WAIT] * (STEPS - 1)],
    "ahead": [Command("limit", lots=LOTS, ticks=1), *[WAIT] * (STEPS - 1)],
    "follow": [Command("limit", lots=LOTS)] * STEPS,
    "peg": [Command("limit", lots=LOTS, ticks=1)] * STEPS,
}
MARKETS = {
    "nothing": Planted(),
    "impact": Planted(ticks_per_lot=0.05),
    "reaction": Planted(rival_chance=0.7, retreat_ticks=1),
    "both": Planted(0.05, 0.7, 1),
    "both, and informed takers": Planted(0.05, 0.7, 1, 0.025),
}


def true_cost(planted: Planted, commands: list[Command], seed: int) -> float:
    """In ticks a lot. The fair value's own move is left out, since it costs nothing on average."""
    market, side, resting = ReactingMarket(seed, planted), 1 - 2 * (seed % 2), None
    market.run_until(WARM_UP_S)
    mid, fair = (market.touch(1) + market.touch(-1)) / 2, market.fair
    for step, command in enumerate([*commands, Command("market", lots=LOTS)]):
        market.run_until(WARM_UP_S + step * STEP_S)
        lots = min(command.lots, LOTS - sum(fill[1] for fill in market.fills))
        price = market.touch(side, without=resting) + side * command.ticks
        if not lots or (command.kind == "limit" and resting and resting.price == price):
            continue
        market.cancel(resting)
        if command.kind == "market" or not (resting := market.add(side, price, lots, "us")):
            market.trade(side, lots, "us")
    return sum(side * lots * (price - mid - (now - fair)) for price, lots, now in market.fills) / LOTS


def recorded(planted: Planted, hours: float, seed: int = 0):
    market = ReactingMarket(-1 - seed, planted, keeps_records=True)
    market.run_until(3600 * hours)
    return build_market(Feed("planted", [market.records()], TICK, f"{STEP_S}s"))


def replayed_costs(market, ticks_per_lot: float, reaction) -> dict[str, float]:
    usual = sim_config_of(market, STEPS, "desk", task="execute", fill="exact", lots=LOTS)
    impact = ImpactTerms(ticks_per_lot, USUAL_HALF_LIFE_NS)
    sim_config = replace(usual, costs=usual.costs._replace(impact=impact, reaction=reaction))
    starts = np.arange(len(market) // 2, len(market) - STEPS - 1).repeat(2)

    def cost(commands: list[Command]) -> float:
        def rule(episodes, rows):
            return np.full(len(rows), packed(commands[episodes.accounts["step"][0]]))

        return -play_rule(sim_config, rule, starts).results.mean()

    return {name: cost(commands) for name, commands in RULES.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--hours", type=float, default=12)
    parser.add_argument("--parents", type=int, default=600)
    parser.add_argument("markets", nargs="*", default=list(MARKETS))
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    for name in options.markets:
        planted = MARKETS[name]
        market = recorded(planted, options.hours)
        first_half = range(len(market) // 2)
        reaction = fit_reaction(market, first_half)
        costs = np.array(
            [[true_cost(planted, rule, seed) for seed in range(options.parents)] for rule in RULES.values()]
        )
        truth, margins = costs.mean(1), 1.96 * costs.std(1) / np.sqrt(options.parents)
        print(f"\nPlanted: {name}. {planted}\n{reaction}")
        print(f"{'':38}" + "".join(f"{rule:>13}" for rule in RULES))
        print(
            f"{'in the market':38}"
            + "".join(f"{cost:7.2f} ±{margin:.2f}" for cost, margin in zip(truth, margins, strict=True))
        )
        fits = ImpactFits(market, first_half)
        for label, ticks_per_lot, own in (
            ("the flow's impact", fits.of_flow(), None),
            ("the trades' impact", fits.of_trades(), None),
            ("the mean trade's impact", fits.of_mean_trade(), None),
            ("the defaults", fits.usual(), reaction),
        ):
            replayed = np.array(list(replayed_costs(market, ticks_per_lot, own).values()))
            cells = (
                f"{cost:7.2f} {off:+5.0%}"
                for cost, off in zip(replayed, (replayed - truth) / abs(truth), strict=True)
            )
            print(f"{label:30}{ticks_per_lot:8.4f}" + "".join(cells), flush=True)


if __name__ == "__main__":
    main()
