"""This module follows `#if` without knowing the compiler's flags, so a branch is taken, left out, or in doubt."""

from collections.abc import Callable
from typing import NamedTuple


class MacroTest(NamedTuple):
    """A macro test requires that a macro is defined (`ifdef`) or is not (`ifndef`)."""

    macro: str
    polarity: str

    def flipped(self) -> "MacroTest":
        return MacroTest(self.macro, "ifndef" if self.polarity == "ifdef" else "ifdef")


class Condition(NamedTuple):
    holds: bool | None  # This is None if the answer depends on the flags.
    if_true: tuple[MacroTest, ...] = ()
    if_false: tuple[MacroTest, ...] = ()

    def negated(self) -> "Condition":
        return Condition(None if self.holds is None else not self.holds, self.if_false, self.if_true)


class Branch(NamedTuple):
    """This is the open branch of a conditional, linked to the branches around it."""

    is_compiled: bool | None = True
    tests: tuple[MacroTest, ...] = ()  # These tests must hold to get here, besides those of the outer branch.
    earlier: Condition = Condition(False)  # This holds if one of the conditional's branches so far is taken.
    outer: "Branch | None" = None

    def opening(self, condition: Condition) -> "Branch":
        return Branch(outer=self).alternative(condition)

    def alternative(self, condition: Condition) -> "Branch":
        """Returns the branch that an `#elif` or `#else` opens."""
        if self.outer is None:
            return self
        taken = _both(self.earlier.negated(), condition)
        is_compiled = _both(Condition(self.outer.is_compiled), taken).holds
        return Branch(is_compiled, taken.if_true, _either(self.earlier, condition), self.outer)

    def all_tests(self) -> tuple[MacroTest, ...]:
        """Returns the tests of this branch and of those around it, starting with the innermost."""
        tests: list[MacroTest] = []
        branch: Branch | None = self
        while branch:
            tests += branch.tests
            branch = branch.outer
        return tuple(tests)


def condition_of(words: list[str], is_defined: Callable[[str], bool | None], value: Callable[[str], str]) -> Condition:
    """Evaluates a condition made of `defined`, `!`, `&&`, `||` and integers. Anything else is left in doubt."""
    for operator, join in (("||", _either), ("&&", _both)):
        if len(parts := _split(words, operator)) > 1:
            first, *others = (condition_of(part, is_defined, value) for part in parts)
            for other in others:
                first = join(first, other)
            return first
    match words:
        case ["defined", name] | ["defined", "(", name, ")"]:
            return Condition(is_defined(name), (MacroTest(name, "ifdef"),), (MacroTest(name, "ifndef"),))
        case ["!", *rest]:
            return condition_of(rest, is_defined, value).negated()
        case ["(", *rest, ")"]:
            return condition_of(rest, is_defined, value)
        case [word] if (number := value(word)).isdecimal():
            return Condition(bool(number.strip("0")))
    return Condition(None)


def _split(words: list[str], operator: str) -> list[list[str]]:
    parts: list[list[str]] = [[]]
    depth = 0
    for word in words:
        depth += (word == "(") - (word == ")")
        if word == operator and not depth:
            parts.append([])
        else:
            parts[-1].append(word)
    return parts


def _both(left: Condition, right: Condition) -> Condition:
    holds = False if False in (left.holds, right.holds) else left.holds and right.holds
    if_false = right.if_false if left.holds else left.if_false if right.holds else ()
    return Condition(holds, left.if_true + right.if_true, if_false)


def _either(left: Condition, right: Condition) -> Condition:
    return _both(left.negated(), right.negated()).negated()
