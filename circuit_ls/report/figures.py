"""This module formats numbers as reports print them."""

from decimal import Decimal

from circuit_ls.planner.runs import Run

# In these modes, each row is the next token of one user.
SERVING_MODES = ("decode", "multi_seq")


def mark(measured: bool) -> str:
    """Returns the remark that follows every figure which is based on datasheet peaks."""
    return "" if measured else " (roofline projection, unmeasured)"


def percent(share: float) -> str:
    return f"{100 * share + 0.0:.1f}%"


def uncovered(share: float, has_placeholders: bool = False) -> str:
    """Formats an uncovered share, so that a small gap never prints as 0.0%."""
    text = percent(share)
    if text == "0.0%" and (share > 0 or has_placeholders):
        return "<0.1%"
    return text


def case_name(run: Run) -> str:
    return f"C={run.rows}" if run.mode in SERVING_MODES else str(run)


def milliseconds(microseconds: float, decimals: int = 3) -> str:
    return f"{microseconds / 1e3:.{decimals}f}"


def microseconds(time_us: float) -> str:
    return f"{time_us:.1f}" if time_us < 100 else f"{time_us:.0f}"


def gigabytes(size: float) -> str:
    return f"{size / 1e9:.2f}"


def shortest(number: float) -> str:
    """Formats a registry's number with no exponent and no `.0`."""
    return format(Decimal(repr(number)), "f").removesuffix(".0")
