"""How figures and ratios are written."""

import math


def amount(value: float, unit: str) -> str:
    """To three digits."""
    if unit == "s" and value < 1:
        value, unit = value * 1000, "ms"
    if not unit:
        return f"{value:,.0f}"
    decimals = max(0, 2 - math.floor(math.log10(abs(value)))) if value else 0
    return f"{value:,.{decimals}f}{'' if unit.startswith('%') else ' '}{unit}"


def ratio(value: float) -> str:
    """Rounded down, so that a near miss never reads as its goal."""
    if math.isinf(value):
        return "∞"
    decimals = 2 if value < 10 else 1 if value < 100 else 0
    return f"{math.floor(round(value * 10**decimals, 9)) / 10**decimals:,.{decimals}f}"
