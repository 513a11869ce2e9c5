"""How spreadsheets and laboratories write numbers, as patterns for both Python and Arrow."""

import pandas as pd

SPACES = " \u00a0\u202f"
GROUPING = {".": f",'\u2019{SPACES}", ",": f".'\u2019{SPACES}"}  # by decimal mark
NUMBER = {
    mark: rf"[-+]?((\d+|[1-9]\d{{0,2}}([{group}]\d{{3}})+|[1-9]\d?([{group}]\d\d)+[{group}]\d{{3}})"
    rf"([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?"
    for mark, group in GROUPING.items()
}
ANY_NUMBER = "|".join(NUMBER.values())
UNDER_LIMIT = (
    "(?i:(<=?|\u2264|less than|below) ?([0-9.,]+(e-?[0-9]+)?|l?lo[dq]|m?dl|detection.*)"
    r"|n\.?d\.?|bdl|bql|blq|l?lo[dq]|(not |non-?|un)detect\w*)"
)
OVER_LIMIT = "(?i:(>=?|\u2265) ?([0-9.,]+|ulo[dq]))"

_CODES = (
    "USD EUR GBP CHF JPY CNY RMB INR AUD CAD NZD SEK NOK DKK ISK PLN CZK HUF RON BGN RUB UAH TRY "
    "BRL MXN ARS CLP COP PEN ZAR NGN KES GHS EGP ILS AED SAR PKR BDT LKR IDR MYR SGD HKD TWD KRW "
    "THB VND PHP"
)
_NAMES = "kr Kr Rs Rp RM Fr Ft Ksh KSh TL lei zł Kč руб грн 円 元 원"  # noqa: RUF001
_CURRENCY = "[A-Z]{0,3}[$\u00a2-\u00a5\u0e3f\u20a0-\u20bf\uffe5]"
_UNIT = rf"{_CURRENCY}|%|(?:{'|'.join(f'{_CODES} {_NAMES}'.split())})\.?"
UNIT = f"({_UNIT})"
_UNDRESSED = (  # each pattern with its replacement, in this order
    ("[\u2212\u2013]", "-"),
    (r"(\d) [bdepu]{1,3}$", r"\1"),  # Eurostat's flags, as for a provisional value
    (rf"^{UNIT}[{SPACES}]*-+$|^-+[{SPACES}]+{UNIT}$", "0"),  # the accounting format's zero
    (rf"^([-+(]?)[{SPACES}]*(?:{_UNIT})[{SPACES}]*", r"\1"),
    (rf"[{SPACES}]*(?:{_UNIT})(\)?)$", r"\1"),
    (r"^(\d.*[.,]\d+)-$", r"-\1"),
    (r"^([-+]?\d*\.\d+|[-+]?\d+\.)[dD]([-+]?\d+)$", r"\1e\2"),  # Fortran's exponents
    (r"[.,]-+$", ""),  # a round sum, as in 12.-
)


def undressed(cells: pd.Series, brackets: bool) -> pd.Series:
    """Without currency and percent signs. With `brackets`, those make a number negative."""
    if not cells.str.contains("[-0-9\u2212\u2013]").any():  # Arrow is slow to compile the rest
        return cells
    for pattern, replacement in _UNDRESSED:
        cells = cells.str.replace(pattern, replacement, regex=True)
    return cells.str.replace(r"^\(\s*([^()]*?)\s*\)$", r"-\1", regex=True) if brackets else cells
