"""Numbers as reports print them."""

from decimal import Decimal


def mark(measured: bool) -> str:
    """Follows every figure that rests on datasheet peaks."""
    return "" if measured else " (roofline projection, unmeasured)"


def percent(share: float) -> str:
    return f"{100 * share + 0.0:.1f}%"


def milliseconds(microseconds: float, decimals: int = 3) -> str:
    return f"{microseconds / 1e3:.{decimals}f}"


def gigabytes(size: float) -> str:
    return f"{size / 1e9:.2f}"


def shortest(number: float) -> str:
    """A registry's number, with no exponent and no `.0`."""
    return format(Decimal(repr(number)), "f").removesuffix(".0")


def context_name(tokens: int) -> str:
    return f"{tokens // 1024}k"
