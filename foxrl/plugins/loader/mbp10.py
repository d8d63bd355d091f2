from foxrl.market.dataset.request import Request


class Mbp10(Request):
    """Databento MBP-10 in any of its forms, from a file or a folder tree."""
