"""How a state is packed into 64-bit words, and unpacked again in NumPy.

A slot is a variable or an element of an array variable. It holds a position in its domain.
A real slot is a whole word, and its position is the bits of its float64, never those of -0.0.
"""

from collections.abc import Mapping
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from mdpc import ir
from mdpc.diagnostics import error
from mdpc.language import spelling
from mdpc.matrices import Int64Array

_WORD_BITS = 63  # the sign bit stays clear, so NumPy's shifts and comparisons are safe


class Field(NamedTuple):
    word: int
    shift: int
    size: int
    is_real: bool = False

    @property
    def mask(self) -> int:
        return -1 if self.is_real else (1 << (self.size - 1).bit_length()) - 1


class Layout:
    """In rules each slot is a field. A table's state is one field: its row of `valuations`."""

    def __init__(self, spec: ir.Spec) -> None:
        self.variables = {variable.name: variable for variable in spec.variables}
        self.valuations = np.ascontiguousarray(spec.table.valuations) if spec.table else None
        counts = [1 if v.length is None else v.length for v in spec.variables]
        ends = accumulate(counts)
        self.slots = {
            n: range(e - c, e) for n, c, e in zip(self.variables, counts, ends, strict=True)
        }
        self.sizes = [v.domain.size for v in spec.variables for _ in self.slots[v.name]]
        for variable in spec.variables:
            if variable.domain.size >= 2**_WORD_BITS:
                raise error(f"`{variable.name}` has more than 2 ** 63 - 1 values", variable.span)
        self.intervals = {
            slot: variable.domain
            for variable in spec.variables
            if isinstance(variable.domain, ir.Interval)
            for slot in self.slots[variable.name]
        }
        self.fields: list[Field] = []
        word = used = 0
        sizes = self.sizes if self.valuations is None else [len(self.valuations)]
        for slot, size in enumerate(sizes):
            is_real = slot in self.intervals
            bits = 64 if is_real else (size - 1).bit_length()
            if used and used + bits > _WORD_BITS:
                word, used = word + 1, 0
            self.fields.append(Field(word, used, size, is_real))
            used += bits
        self.real_words = [field.word for field in self.fields if field.is_real]
        self.words = word + 1
        self.bits = 64 * word + used

    def join(self, contents: Int64Array) -> Int64Array:
        """States from their fields' contents, (n, fields)."""
        states = np.zeros((len(contents), self.words), np.int64)
        for field, column in zip(self.fields, contents.T, strict=True):
            states[:, field.word] |= column << field.shift
        return states

    def pack(self, positions: Int64Array) -> Int64Array:
        """States from their slots' positions. One that a table lacks becomes -1."""
        positions = np.asarray(positions, np.int64)
        if self.valuations is None:
            return self.join(positions)
        numbers = [self._table_numbers.get(row, -1) for row in map(tuple, positions.tolist())]
        return np.array(numbers, np.int64).reshape(-1, 1)

    @cached_property
    def _table_numbers(self) -> dict[tuple[int, ...], int]:
        assert self.valuations is not None
        return {row: number for number, row in enumerate(map(tuple, self.valuations.tolist()))}

    def positions(self, states: Int64Array) -> Int64Array:
        if self.valuations is not None:
            return self.valuations[states[:, 0]]
        columns = np.empty((len(self.fields), len(states)), np.int64)
        for field, column in zip(self.fields, columns, strict=True):
            np.bitwise_and(states[:, field.word] >> field.shift, field.mask, out=column)
        return columns.T

    def columns(self, states: Int64Array) -> dict[str, np.ndarray]:
        """Each variable's values: (n,), or (n, length) for an array."""
        positions = self.positions(states)
        columns: dict[str, np.ndarray] = {}
        for name, variable in self.variables.items():
            slots = self.slots[name]
            own = positions[:, slots.start if variable.length is None else slots]
            if isinstance(variable.domain, ir.Interval):
                columns[name] = own.view(np.float64)
            else:
                listed = self._listed_values[name]
                columns[name] = own + variable.domain.low if listed is None else listed[own]
        return columns

    def from_columns(self, columns: Mapping[str, Any]) -> Int64Array:
        """The inverse of `columns`. Each value must be in its domain."""
        count = max(map(len, columns.values()), default=1)
        positions = np.empty((count, len(self.sizes)), np.int64)
        for name, variable in self.variables.items():
            values, domain = np.reshape(columns[name], (count, -1)), variable.domain
            if isinstance(domain, ir.Interval):
                found = (values.astype(np.float64) + 0.0).view(np.int64)
            elif isinstance(domain.values, range):
                found = values - domain.low
            else:
                found = np.vectorize(domain.values.index, [np.int64])(values)
            positions[:, self.slots[name]] = found
        return self.pack(positions)

    def from_vectors(self, vectors: Any) -> Int64Array:
        """States from rows of numbers, one for each slot, as the observation `vector` has them.

        A number outside its domain stands for the nearest one inside.
        """
        domains = [v.domain for name, v in self.variables.items() for _ in self.slots[name]]
        vectors = np.atleast_2d(np.asarray(vectors, np.float64))
        positions = np.empty((len(vectors), len(domains)), np.int64)
        for slot, (domain, values) in enumerate(zip(domains, vectors.T, strict=False)):
            if isinstance(domain, ir.Interval):
                positions[:, slot] = (values.clip(*domain.ends) + 0.0).view(np.int64)
            elif domain.numbers:
                numbers = np.array(domain.numbers)
                positions[:, slot] = np.searchsorted((numbers[1:] + numbers[:-1]) / 2, values)
            else:
                positions[:, slot] = (values.round() - domain.low).clip(0, domain.size - 1)
        return self.pack(positions)

    @cached_property
    def _listed_values(self) -> dict[str, np.ndarray | None]:
        return {name: _listed(variable.domain) for name, variable in self.variables.items()}

    def valuation(self, state: Int64Array) -> dict[str, Any]:
        return {name: column.tolist()[0] for name, column in self.columns(state[None]).items()}

    def label(self, state: Int64Array) -> str:
        """A table state's name, or `x=1, y=2`."""
        valuation = self.valuation(state)
        if self.valuations is not None and list(valuation) == ["state"]:
            return str(valuation["state"])
        written = (
            f"{name}={spelling.literal(value, self.variables[name].type)}"
            for name, value in valuation.items()
        )
        return ", ".join(written) or "the only state"

    def box(self, fixed: Mapping[int, int]) -> tuple[list[int], list[int]]:
        """The range of each field, as its first value and a count, with some slots fixed.

        A real field has one value, which is only a stand-in unless it is fixed.
        """
        pinned = fixed if self.valuations is None else {}
        counts = [1 if i in pinned else field.size for i, field in enumerate(self.fields)]
        firsts = {i: position(d, np.clip(0.0, *d.ends)) for i, d in self.intervals.items()}
        return [pinned.get(i, firsts.get(i, 0)) for i in range(len(self.fields))], counts

    def initial_positions(self) -> dict[int, int]:
        """The position of each slot whose variable has an `=`."""
        positions: dict[int, int] = {}
        for name, variable in self.variables.items():
            if variable.initial is not None:
                values = [variable.initial] if variable.length is None else variable.initial
                found = (position(variable.domain, value) for value in values)
                positions.update(zip(self.slots[name], found, strict=True))
        return positions


def position(domain: ir.Domain, value: Any) -> int:
    if isinstance(domain, ir.Interval):
        return int(np.float64(value + 0.0).view(np.int64))
    return domain.values.index(value)


def _listed(domain: ir.Domain) -> np.ndarray | None:
    if isinstance(domain, ir.Interval) or isinstance(domain.values, range):
        return None
    return np.array(domain.values, object if isinstance(domain.type, ir.Enum) else None)
