from foxrl.sim.reward import ChargedMoney


class Pnl(ChargedMoney):
    """The money itself."""
