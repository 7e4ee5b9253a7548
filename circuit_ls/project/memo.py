"""This module is the memo, which keeps each result with what it read, and reuses it until one of those changes.

A memoized function takes a snapshot and hashable arguments, and must follow these rules:

- It gets everything else through the snapshot's files or through other memoized functions.
- Its result holds no snapshot and no files, since a read made later would not be recorded.
- Results that pass `is_same` are interchangeable. The earlier object is kept, so its readers stay valid too.
"""

from __future__ import annotations

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Hashable
from copy import copy
from dataclasses import dataclass
from functools import wraps
from typing import Any, Self, TypeVar, cast

from circuit_ls.equality import is_same
from circuit_ls.errors import UserError

Function = TypeVar("Function", bound=Callable[..., Any])

# Results for half-typed names pile up while the server runs.
_MOST_RESULTS = 20_000
_UNFINISHED = object()


@dataclass(frozen=True, slots=True, eq=False)
class _Query:
    compute: Callable[..., object]
    keep: int
    is_input: bool


_Arguments = tuple[Hashable, ...]
Reads = dict[tuple[_Query, _Arguments], object]  # This maps each read to the value that it gave.


@dataclass(frozen=True, slots=True)
class _Failure:
    """A failure holds a UserError without its traceback, which would keep a whole snapshot alive."""

    kind: type[UserError]
    args: tuple[object, ...]
    attributes: dict[str, object]

    def error(self) -> UserError:
        error = self.kind.__new__(self.kind)
        error.args = self.args
        vars(error).update(self.attributes)
        return error


@dataclass(slots=True)
class _Result:
    value: object
    reads: Reads
    version: object  # This is the last version in which the result was known to be valid.
    unaffected_by: EditScope | None = None


@dataclass(frozen=True, eq=False)
class EditScope:
    """An edit scope promises that the snapshots which share it differ only in the inputs that it `may_change`.

    A result that reads none of those is valid without checking its dependencies, so a keystroke costs the same in a
    checkout of any size.
    """

    may_change: Callable[..., bool]  # This is called with an input's arguments.


class Snapshot:
    """A snapshot is one version of the inputs. It shares its results with the `previous` one."""

    def __init__(self, previous: Snapshot | None = None, edit_scope: EditScope | None = None) -> None:
        self._edit_scope = edit_scope or EditScope(lambda *_: True)
        self._is_affected = False  # This is true once the running function has read an input that the edit may change.
        self._results: dict[_Query, OrderedDict[_Arguments, _Result]]
        self._results = previous._results if previous else defaultdict(OrderedDict)
        self._version = object()
        self.asked = Reads()  # These reads were made by code outside the memo.
        self._reads = self.asked  # These are the reads of the running function.
        self._earlier: object = None

    def branch(self) -> Self:
        """Returns a copy to pass as `previous` for another line of versions, so that they evict none of our results."""
        other = copy(self)
        other._results = defaultdict(OrderedDict)
        for query, results in self._results.items():
            other._results[query].update((arguments, copy(result)) for arguments, result in results.items())
        return other

    @property
    def earlier_result(self) -> object:
        """Returns the running function's previous result so that it can reuse parts, or None if it is new or failed."""
        return None if isinstance(self._earlier, _Failure) else self._earlier

    def _ask(self, query: _Query, arguments: _Arguments) -> object:
        reads, key = self._reads, (query, arguments)
        # If this crashes and the caller goes on, the caller's result must not be reused in the next version.
        reads[key] = _UNFINISHED
        value = reads[key] = self._value(query, arguments)
        if type(value) is _Failure:
            raise value.error()
        return value

    def _value(self, query: _Query, arguments: _Arguments) -> object:
        results = self._results[query]
        result = results.get(arguments)
        if result and (result.version is self._version or result.unaffected_by is self._edit_scope):
            self._is_affected |= result.unaffected_by is not self._edit_scope
            results.move_to_end(arguments)
            return result.value
        was_affected, self._is_affected = self._is_affected, query.is_input and self._edit_scope.may_change(*arguments)
        try:
            if result and not query.is_input and self.is_still_valid(result.reads):
                result.version = self._version
            else:
                result = self._computed(query, arguments, result)
        except BaseException:
            self._is_affected = True
            raise
        result.unaffected_by = None if self._is_affected else self._edit_scope
        self._is_affected |= was_affected
        results[arguments] = result
        results.move_to_end(arguments)
        if len(results) > query.keep:
            results.popitem(last=False)
        return result.value

    def is_still_valid(self, reads: Reads) -> bool:
        """Returns true if every recorded dependency still has the same value.

        They are checked in their original order, so that none is evaluated which the function would no longer read.
        """
        try:
            for (query, arguments), seen in reads.items():
                if seen is _UNFINISHED or self._value(query, arguments) is not seen:
                    return False
        except Exception:
            return False  # The function meets the crash itself when it runs again.
        return True

    def _computed(self, query: _Query, arguments: _Arguments, earlier: _Result | None) -> _Result:
        outer, reads = (self._reads, self._earlier), Reads()
        self._reads, self._earlier = reads, earlier and earlier.value
        try:
            value = _outcome(query.compute, self, arguments)
        finally:
            self._reads, self._earlier = outer
        return _Result(earlier.value if earlier and is_same(earlier.value, value) else value, reads, self._version)


def memoized(function: Function) -> Function:
    """Memoizes a function or method whose first argument is the snapshot. The others must be positional."""
    return _asking(function, _MOST_RESULTS, is_input=False)


def memoized_last(count: int) -> Callable[[Function], Function]:
    """Memoizes a function with large results, keeping only the `count` that were needed last."""
    return lambda function: _asking(function, count, is_input=False)


def memo_input(function: Function) -> Function:
    """Marks a function that reads the outside world, so that it runs once in each version."""
    return _asking(function, _MOST_RESULTS, is_input=True)


def _outcome(function: Callable[..., object], first: object, arguments: _Arguments) -> object:
    try:
        return function(first, *arguments)
    except UserError as error:
        return _Failure(type(error), error.args, vars(error))


def _asking(function: Function, keep: int, is_input: bool) -> Function:
    query = _Query(function, keep, is_input)

    @wraps(function)
    def ask(snapshot: Snapshot, *arguments: Hashable) -> object:
        return snapshot._ask(query, arguments)

    return cast(Function, ask)
