"""This module sets the sizes past which input is refused. Each is far above real use, and docs/checks.md lists them."""

MAX_FILE_BYTES = 4 * 2**20
MAX_NESTING = 64
MAX_FINDINGS_PER_FILE = 2000
MAX_COLLECTED_FINDINGS = 20_000
MAX_LAYERS = 4096
MAX_ROWS = 2**20
MAX_NODES = 2**18
# These three hold for one CUDA module. Macros that call each other can double their tokens, or a token, at every level.
MAX_MACRO_TOKENS = 400_000
MAX_MACRO_CHARACTERS = 4 * 2**20
MAX_INCLUDES = 2000
# Within these, no product or quotient of the cost model leaves the range of a float.
SMALLEST_FIGURE, LARGEST_FIGURE = 1e-30, 1e30
