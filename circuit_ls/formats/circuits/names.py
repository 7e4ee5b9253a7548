"""This module gives the paths of the files under kernels/circuits/, their kinds of name, and the types that
hold names.
"""

import re

from circuit_ls.formats.schema.checking import Checker
from circuit_ls.formats.schema.shapes import Key
from circuit_ls.formats.schema.symbols import symbol_kind
from circuit_ls.formats.schema.types import Text
from circuit_ls.formats.terms import VERSION
from circuit_ls.syntax.nodes import TomlNode

CIRCUITS = "kernels/circuits"
CIRCUIT_FILES = f"{CIRCUITS}/*.toml"
MAP_FILES = f"{CIRCUITS}/*.config.toml"
LIBRARY_FILES = f"{CIRCUITS}/blocks/*.toml"
TABLE_FILES = f"{CIRCUITS}/precision/*.toml"
PLAN_FILES = f"{CIRCUITS}/checkpoints/*.toml"
INSTANCES_PATH = f"{CIRCUITS}/INSTANCES.toml"

SCHEMA = Key("schema", VERSION, "The version of this file's format. The engine reads only 1.")

EDGE = symbol_kind("edge", "item", is_ordered=True)
NODE_ID = symbol_kind("node", "item")
STATE_ID = symbol_kind("state", "item")
BLOCK = symbol_kind("block", "linked")
DIM = symbol_kind("dim", "linked")
RECIPE = symbol_kind("recipe")

CIRCUIT_NAME = Text(names=symbol_kind("circuit", location=CIRCUIT_FILES))
LIBRARY_NAME = Text(names=symbol_kind("library", location=LIBRARY_FILES))
TABLE_NAME = Text(names=symbol_kind("precision table", location=TABLE_FILES))
PLAN_NAME = Text(names=symbol_kind("checkpoint plan", location=PLAN_FILES))


class TextWithNames(Text):
    """This type is a string with names inside it. The first group of each match of `pattern` is a name."""

    def __init__(self, kind: str, pattern: str, label: str) -> None:
        super().__init__(embeds=kind)
        self.kind, self.pattern, self.label = kind, re.compile(pattern), label

    def inspect(self, node: TomlNode, key: str, checker: Checker) -> None:
        for match in self.pattern.finditer(node.value):
            if span := checker.part_of(node, *match.span(1)):
                checker.mention(self.kind, match[1], node, span)


DIM_NAME = Text(names=DIM)
EDGE_NAME = Text(names=EDGE)
BLOCK_NAME = Text(names=BLOCK)
SWITCH = TextWithNames(DIM, r"^!?(.+)", "a switch: a dim's name, or `!` and a dim's name")
SIZES = TextWithNames(DIM, r"\b(?!n\b|(?<= )x )([a-z_][a-z0-9_]*)", "sizes joined by ` x `")
PARAM_VALUE = TextWithNames(DIM, r"^\{([^{}]+)\}$", "a string")
DRAFT_ENTRY = TextWithNames(BLOCK, r"^([^@]+)", "a string, `block` or `block@module`")
