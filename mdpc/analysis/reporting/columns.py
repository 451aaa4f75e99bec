"""Packed states for display: sorted by their variables, with a column for each variable."""

from collections.abc import Iterator, Sequence
from math import prod
from typing import Any

import numpy as np

from mdpc import ir
from mdpc.matrices import Int64Array
from mdpc.model import Model
from mdpc.reports import Coded, Column


def slots(model: Model) -> Iterator[tuple[str, ir.Domain]]:
    """The name and domain of each variable and array element."""
    for variable in model.spec.variables:
        if variable.length is None:
            yield variable.name, variable.domain
        for index in range(variable.length or 0):
            yield f"{variable.name}[{index}]", variable.domain


def natural_order(model: Model, states: Int64Array) -> np.ndarray:
    """The indices that sort packed states by their variables' values, the first variable first."""
    positions, sizes = model.layout.positions(states), list(map(int, model.layout.sizes))
    if prod(sizes) >= 2**63:
        return np.lexsort(positions.T[::-1])
    strides = np.array([prod(sizes[slot + 1 :]) for slot in range(len(sizes))], np.int64)
    return np.argsort(positions @ strides)


def state_columns(model: Model, states: Int64Array) -> dict[str, Column]:
    """Packed states as the `state` of a report's rows."""
    positions = iter(model.layout.positions(states).T)
    return {
        variable.name: _column(variable.domain, next(positions))
        if variable.length is None
        else [_column(variable.domain, next(positions)) for _ in range(variable.length)]
        for variable in model.spec.variables
    }


def _column(domain: ir.Domain, positions: np.ndarray) -> Column:
    if isinstance(domain, ir.Interval):
        return positions.view(np.float64)
    values = domain.values
    return positions + values.start if isinstance(values, range) else Coded(positions, values)


def argument_columns(model: Model, actions: np.ndarray) -> dict[str, Coded]:
    """A column for each parameter's name, empty where the action has no such parameter."""
    names = {p.name: None for action in model.spec.actions for p in action.parameters}
    if not names:
        return {}
    used = np.flatnonzero(np.bincount(actions + 1, minlength=1)[1:])
    codes = np.full(len(model.actions) + 1, -1)
    codes[used] = np.arange(len(used))
    given = [
        {p.name: value for p, value in zip(family.parameters, values, strict=True)}
        for family, values in map(model.actions.decode, used.tolist())
    ]
    return {name: Coded(codes[actions], [each.get(name) for each in given]) for name in names}


class Labels(Sequence[str]):
    """The labels of `model.states`, each made when it is first asked for."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._made: dict[int, str] = {}

    def __len__(self) -> int:
        return len(self._model.states)

    def __getitem__(self, index: Any) -> Any:
        if index not in self._made:
            self._made[index] = self._model.layout.label(self._model.states[index])
        return self._made[index]
