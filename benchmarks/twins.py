"""The market's own orders against their twins, without and with a reaction that is fitted to earlier data.

    python -m benchmarks.twins loader=lobster loader.path=FOLDER [settings]

The fit gets the first 60% of the rows, and the table is of the rest. Small orders are the smallest third.
"""

import logging
import sys

import numpy as np

from foxrl.config.choices import choose
from foxrl.fills.reaction_fit import fit_reaction, size_bounds
from foxrl.fills.twins import pairs_in
from foxrl.launch.overrides import config_of


def main() -> None:
    logging.disable(logging.WARNING)
    market = choose(config_of(sys.argv[1:]), "loader").build().open()
    cut = int(0.6 * len(market))
    reaction = fit_reaction(market, range(cut))
    pairs = pairs_in(market, range(cut, len(market)), [None, reaction])
    bounds = size_bounds(pairs)
    place, size = pairs.classes(bounds)
    groups = {
        "all": np.ones(len(size), bool),
        "one tick ahead": place == 1,
        f"small, under {bounds[1]}": size == 0,
        f"large, from {bounds[2]}": size >= 2,
    }
    print(reaction, f"\n{'':20}{'':8}{'fill rate':^24}{'extra cost of the real order':^32}")
    print(f"{'':20}{'orders':>8}{'real':>8}{'twin':>8}{'reacting':>9}{'twin':>15}{'reacting':>15}")
    for name, chosen in groups.items():
        both = [pairs.summary(chosen, which) for which in (0, 1)]
        rates = both[0]["real_fill_rate"], *(each["twin_fill_rate"] for each in both)
        costs = (each["extra_cost"] for each in both)
        extra = "".join(f"{c['mean']:+9.2f} ±{(c['high'] or np.nan) - c['mean']:.2f}" for c in costs)
        print(f"{name:20}{both[0]['orders']:8,}" + "".join(f"{rate:8.1%}" for rate in rates), extra)


if __name__ == "__main__":
    main()
