"""This module holds the one function through which every command writes JSON."""

import json


def json_text(data: object) -> str:
    """Returns indented ASCII that ends a line. A NaN or an infinity is an error, since JSON has neither."""
    return json.dumps(data, indent=2, allow_nan=False) + "\n"
