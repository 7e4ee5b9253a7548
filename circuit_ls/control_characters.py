"""This module escapes the characters with which a file's text could control a terminal.

The escapes are those of JSON and TOML, so a string in either keeps its value.
"""

import re

# These are C0 and C1 but for the tab and line ends, the separators of Unicode, and those that reorder a line.
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]|\r(?!\n)")


def escape_controls(text: str) -> str:
    """Returns the text with its control characters escaped, except for tabs and line ends."""
    return _CONTROL.sub(lambda found: unicode_escape(found[0]), text)


def on_one_line(text: str) -> str:
    """Returns the text with its line ends escaped too."""
    return text if text.isprintable() else escape_controls(text.replace("\r", "\\r").replace("\n", "\\n"))


def unicode_escape(character: str) -> str:
    return f"\\u{ord(character):04x}"
