"""How values lie in memory, and the constants that generated code reads.

A scalar is one word. An array of known length is its elements in order, and a map its keys and
then its values. Any other array or map, and a string, is the address of a constant in which each
such sequence follows its length. Strings are interned, and their elements are strings.
"""

import struct
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mdpc import ir
from mdpc.codegen.builder import BOOL, INT, POINTER, REAL
from mdpc.matrices import Int64Array

_KINDS = {"bool": BOOL, "real": REAL}


def kind_of(type: ir.Type) -> str:
    """The kind of register that holds a value: an array or map is held by its address."""
    if isinstance(type, ir.Scalar):
        return _KINDS.get(type.name, INT)
    return POINTER if isinstance(type, ir.Array | ir.Map) and type.length is not None else INT


def words_of(type: ir.Type) -> int:
    match type:
        case ir.Array(length=int(length)):
            return length * words_of(type.element)
        case ir.Map(length=int(length)):
            return length * (words_of(type.key) + words_of(type.value))
        case _:
            return 1


def element_of(type: ir.Type) -> ir.Type:
    """What `for` and `in` find in a container."""
    if isinstance(type, ir.Array):
        return type.element
    return type.key if isinstance(type, ir.Map) else ir.STRING


class Data:
    """Owns the constants of one model, which must outlive the code that has their addresses."""

    def __init__(self) -> None:
        self._arrays: list[np.ndarray] = []
        self._addresses: dict[tuple[int, str], list[tuple[Any, ir.Type, int]]] = {}
        self._strings: dict[str, int] = {}
        self._members: dict[int, tuple[ir.Enum, dict[str | int, int]]] = {}

    def keep(self, words: Any, dtype: type = np.int64) -> int:
        self._arrays.append(np.ascontiguousarray(words, dtype))
        return self._arrays[-1].ctypes.data

    def address(self, value: Any, type: ir.Type) -> int:
        """Where a constant array or map lies. All uses of one `const` share it."""
        known = self._addresses.setdefault((id(value), type.__class__.__name__), [])
        for _, its_type, address in known:
            if its_type == type:
                return address
        known.append((value, type, self.keep(self.encode([value], type))))
        return known[-1][2]

    def encode(self, values: Sequence[Any], type: ir.Type) -> list[int]:
        """The words of `values`, one after another."""
        match type:
            case ir.Enum():
                numbers = self._numbering(type)
                return [numbers[member] for member in values]
            case ir.Scalar(name="real"):
                return np.array(values, np.float64).view(np.int64).tolist()
            case ir.Scalar(name="string"):
                return [self._intern(text) for text in values]
            case ir.Array(length=int()):
                return self.encode([item for array in values for item in array], type.element)
            case ir.Array():
                return [self.keep([len(row), *self.encode(row, type.element)]) for row in values]
            case ir.Map():
                return [word for entries in values for word in self._encode_map(entries, type)]
            case _:
                return list(map(int, values))

    def _encode_map(self, entries: Sequence[tuple[Any, Any]], type: ir.Map) -> list[int]:
        keys = self.encode([key for key, _ in entries], type.key)
        values = self.encode([value for _, value in entries], type.value)
        if type.length is not None:
            return keys + values
        return [self.keep([len(entries), *keys, len(entries), *values])]

    def _numbering(self, enum: ir.Enum) -> dict[str | int, int]:
        if id(enum) not in self._members:
            self._members[id(enum)] = enum, {member: i for i, member in enumerate(enum.members)}
        return self._members[id(enum)][1]

    def _intern(self, text: str) -> int:
        if text not in self._strings:
            row = np.full(len(text) + 1, len(text), np.int64)
            self._strings[text] = self.keep(row)
            row[1:] = [self._intern(character) for character in text]
        return self._strings[text]

    def decode(self, words: Iterator[int], type: ir.Type) -> Any:
        """The next value in `words`, of a scalar type or an array of them, for a message."""
        if isinstance(type, ir.Array):
            return tuple(self.decode(words, type.element) for _ in range(type.length or 0))
        word = next(words)
        match type:
            case ir.Enum():
                return type.members[word]
            case ir.Scalar(name="real"):
                return struct.unpack("d", struct.pack("q", word))[0]
            case ir.Scalar(name="string"):
                return next(text for text, address in self._strings.items() if address == word)
            case _:
                return bool(word) if type == ir.BOOL else word


class Pairs(NamedTuple):
    first_row: Int64Array  # pair p has the rows first_row[p]:first_row[p + 1]
    action: Int64Array
    first_of_state: Int64Array  # likewise, the pairs of each state


def pairs_of(table: ir.Table) -> Pairs:
    begins = np.ones(len(table.state) + 1, bool)
    begins[1:-1] = (table.state[1:] != table.state[:-1]) | (table.action[1:] != table.action[:-1])
    first_row = np.flatnonzero(begins)
    counts = np.bincount(table.state[first_row[:-1]] + 1, minlength=len(table.valuations) + 1)
    return Pairs(first_row, table.action[first_row[:-1]].astype(np.int64), np.cumsum(counts))
