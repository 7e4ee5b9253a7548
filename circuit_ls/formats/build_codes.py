"""This module makes the codes for what the engine's kernel build refuses, though its planner would load the file."""

from circuit_ls.formats.schema.findings import Code

BUILD_CODES: set[str] = set()


def build_code(name: str, explanation: str, bad: str, good: str, *, file: str) -> Code:
    """Makes a warning that becomes an error in a checkout with CUDA sources, since only that checkout is built."""
    BUILD_CODES.add(name)
    explanation += " The engine's build refuses this, so it is an error in a checkout with CUDA sources."
    return Code(name, explanation, bad, good, file=file, severity="warning")
