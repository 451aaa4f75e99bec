"""Lark's parser for each file in grammars/, built once and then kept in the cache folder."""

import io
import pickle
import zlib
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import lark
from lark.parsers.lalr_analysis import Action

from mdpc.files import read_cached, write_cached

FOLDER = Path(__file__).parents[2] / "grammars"
_OPTIONS: dict[str, dict[str, Any]] = {
    "mdp": {"start": ["file", "formula"], "lexer": "basic"},
    "prism": {"start": ["model", "property", "expression"], "propagate_positions": True},
    "cassandra": {"start": "model"},
    "drn": {"start": "model"},
    "properties": {"start": "model"},
}


class _Pickler(pickle.Pickler):
    """Keeps by name the module that a parser holds, and the actions that it knows by identity."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Action):
            return value.name
        return (
            (import_module, (value.__name__,)) if isinstance(value, ModuleType) else NotImplemented
        )


@cache
def lark_parser(grammar: str) -> lark.Lark:
    # Lark's own `cache=` takes twice as long to load. It also writes in place and has no
    # checksum, so two writers could mix tables.
    text, options = (FOLDER / f"{grammar}.lark").read_text(encoding="utf-8"), _OPTIONS[grammar]
    version = zlib.crc32(f"{text}{options}{lark.__version__}".encode())
    name = f"{grammar}-{version:08x}.pickle"
    if stored := read_cached(name):
        return pickle.loads(stored)
    parser = lark.Lark(text, parser="lalr", **options)
    _Pickler(saved := io.BytesIO()).dump(parser)
    write_cached(name, saved.getvalue())
    return parser


@cache
def spellings(grammar: str) -> dict[str, str]:
    """Each token that has only one spelling, with Lark's name for it."""
    terminals = lark_parser(grammar).terminals
    return {each.pattern.value: each.name for each in terminals if each.pattern.type == "str"}
