"""This module counts the sequences that fit a deployment, from true sizes, and finds the degree at which more would."""

from bisect import bisect_left
from collections.abc import Mapping
from typing import NamedTuple

from circuit_ls.errors import RefusedError
from circuit_ls.model.splits import why_degree_fails
from circuit_ls.planner.cost.memory import FIT_CONTEXTS, MemoryFit
from circuit_ls.planner.deployment import Deployment

_MOST_DEVICES = 256


class Capacity(NamedTuple):
    """A capacity says how many sequences fit. Its two fits are at the first of `FIT_CONTEXTS`."""

    ranks: int
    whole: MemoryFit  # This has the sizes of the whole model.
    fullest: MemoryFit  # This is the rank that needs most for one sequence.
    most_sequences: Mapping[int, int | None]  # Each of `FIT_CONTEXTS` has a count, or None if any number fits.

    @property
    def holds_one(self) -> bool:
        return self.most_sequences[FIT_CONTEXTS[0]] != 0


class WorkableDegree(NamedTuple):
    """These are tensor-parallel degrees for a number of sequences that one device does not hold."""

    sequences: int
    by_memory: int  # This divides the need by the memory of one device.
    allowed: int | None  # This is the least degree from there on by which the model can be split.
    workable: int | None  # This is the least allowed degree at which every rank fits.


def capacity_of(deployment: Deployment) -> Capacity:
    usual = FIT_CONTEXTS[0]
    return Capacity(
        ranks=len(deployment.ranks),
        whole=deployment.split_over(1).true_fits(usual)[0],
        fullest=fullest_rank(deployment, usual),
        most_sequences={context: most_sequences(deployment, context) for context in FIT_CONTEXTS},
    )


def fullest_rank(deployment: Deployment, context: int) -> MemoryFit:
    return max(deployment.true_fits(context), key=lambda fit: fit.need(1, context))


def most_sequences(deployment: Deployment, context: int) -> int | None:
    """Returns how many sequences fit on the fullest rank, or None if a sequence takes no memory."""
    counts = (fit.capacity(context) for fit in deployment.true_fits(context))
    return min((count for count in counts if count is not None), default=None)


def degree_for_one(deployment: Deployment, capacity: Capacity) -> int | None:
    """Returns the least tensor-parallel degree at which one sequence fits, if there is any."""
    return workable_degree(deployment, 1, capacity.whole.devices_needed(1)).workable


def workable_degree(deployment: Deployment, sequences: int, by_memory: int) -> WorkableDegree:
    def fits(degree: int) -> bool:
        try:
            ranks = deployment.split_over(degree).true_fits(FIT_CONTEXTS[0])
        except RefusedError:
            return False  # The circuit cannot be built at this degree, and `estimate --tp` says why.
        return all(fit.fits(sequences, FIT_CONTEXTS[0]) for fit in ranks)

    degrees = range(max(by_memory, 2), _MOST_DEVICES + 1)
    allowed = [degree for degree in degrees if not why_degree_fails(deployment.model, degree)]
    # Each try builds a graph, and the first degree nearly always fits.
    index = 0 if allowed and fits(allowed[0]) else bisect_left(allowed, True, key=fits)
    return WorkableDegree(sequences, by_memory, next(iter(allowed), None), next(iter(allowed[index:]), None))
