from foxrl.config.schema import ImpactTerms
from foxrl.market.rows import Market


class NoImpact:
    """Our fills shift no price. The size that they take is still gone."""

    def terms(self, market: Market, rows: range) -> ImpactTerms:
        return ImpactTerms()
