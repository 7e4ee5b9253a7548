"""This module says whether a checkout has all its sources, in which case a missing one is worth a finding."""

from circuit_ls.project.memo import memoized
from circuit_ls.project.store import Store


@memoized
def is_full_tree(store: Store) -> bool:
    """Returns true for a complete checkout. A sparse one of kernels/ has the Cargo.toml too, but no crates."""
    return store.exists("Cargo.toml") and "crates" in store.listing("").folders
