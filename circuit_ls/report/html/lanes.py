"""This module routes the edges that skip rows through lanes beside the nodes, as a graph of commits does."""

from collections.abc import Mapping


def assign_lanes(last_reader: Mapping[int, int]) -> dict[int, int]:
    """Takes the row of each writer with that of its last reader, and returns each writer's lane.

    Lane 0 is nearest to the nodes. Short spans choose first, which keeps them inside the longer ones.
    """
    taken: list[set[int]] = []
    lanes = {}
    for writer, reader in sorted(last_reader.items(), key=lambda span: span[1] - span[0]):
        gaps = set(range(writer, reader))
        lane = next((number for number, used in enumerate(taken) if used.isdisjoint(gaps)), len(taken))
        if lane == len(taken):
            taken.append(set())
        taken[lane] |= gaps
        lanes[writer] = lane
    return lanes
