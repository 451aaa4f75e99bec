"""A policy at a glance on a terminal: as ranges of one variable, or as a grid of two."""

import string
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from mdpc.diagnostics import width
from mdpc.reports import Coded, Rows, Screen
from mdpc.reports.table import padded, shown

_TERMINAL = "·"
_FEW_RANGES = 10
_SYMBOLS = string.ascii_letters + string.digits


class _Axis(NamedTuple):
    name: str
    places: np.ndarray  # each row's place among the values
    values: list[Any]


def policy_summary(rows: Rows, screen: Screen) -> list[str]:
    """The policy as ranges if one variable varies in the rows, or as a grid if two do."""
    actions = rows.columns["action"]
    assert isinstance(actions, Coded)
    places = Rows({name: rows.columns[name] for name in ("step", "state") if name in rows.columns})
    varying = {}
    for name, column in places.flat().items():
        codes = column.codes if isinstance(column, Coded) else np.asarray(column)
        if codes.min() < codes.max():
            varying[name] = column, codes
    if len(varying) not in (1, 2):
        return []
    axes = [_axis(name, *parts) for name, parts in varying.items()]
    lines = _ranges(axes[0], actions, screen) if len(axes) == 1 else _grid(axes, actions, screen)
    return ["", screen.bold("policy"), *lines] if lines else []


def _axis(name: str, column: Any, codes: np.ndarray) -> _Axis:
    _, first, places = np.unique(codes, return_index=True, return_inverse=True)
    return _Axis(name, places, column[first].tolist())


def _ranges(axis: _Axis, actions: Coded, screen: Screen) -> list[str]:
    if any(type(value) not in (int, float) for value in axis.values):
        return []
    if any(low > high for low, high in pairwise(axis.values)):
        return []
    edges = [*np.flatnonzero(np.diff(actions.codes, prepend=-2)).tolist(), len(actions)]
    if len(edges) > max(_FEW_RANGES, len(actions) * 3 // 4):
        return []  # this would only repeat the table
    lines = []
    for start, end in pairwise(edges[: screen.rows + 1]):
        ends = dict.fromkeys(shown(axis.values[row]) for row in (start, end - 1))
        (action,) = actions[start : start + 1].tolist()
        lines.append(f"{axis.name} {'..'.join(ends)}: {shown(action) or 'terminal'}")
    more = len(edges) - 1 - len(lines)
    return lines + [f"... and {more:,} more runs: draw them with `mdpc plot`"] * (more > 0)


def _grid(axes: list[_Axis], actions: Coded, screen: Screen) -> list[str]:
    """A grid with the first variable across, or transposed if only that fits the screen."""
    for across, up in (axes, axes[::-1]):
        if len(up.values) > screen.rows or 2 * len(across.values) > screen.width:
            continue
        for names, legend in _abbreviations(actions):
            lines = _grid_lines(across, up, actions.spell(names.get))
            if max(map(width, lines)) <= screen.width:
                return (
                    lines + legend + [f"{_TERMINAL} = terminal"] * bool((actions.codes < 0).any())
                )
    return ["too large for a grid: narrow it with --where, or draw it with `mdpc plot`"]


def _abbreviations(actions: Coded) -> list[tuple[dict[str | None, str], list[str]]]:
    """Ever shorter ways to write the actions, each with its legend."""
    labels = [actions.values[code] for code in np.unique(actions.codes).tolist() if code >= 0]
    abbreviations: list[tuple[list[str], list[str]]] = [([*map(shown, labels)], [])]
    families = {label.partition("(")[0] for label in labels}
    if len(families) == 1 and all(label.endswith(")") for label in labels):
        arguments = [label.partition("(")[2][:-1] for label in labels]
        abbreviations = [(arguments, [f"each cell is the argument of {families.pop()}"])]
    if len(labels) <= len(_SYMBOLS):
        initials = [name[:1] for name in abbreviations[0][0]]
        distinct = len(set(initials)) == len(labels) and all(map(str.isalpha, initials))
        symbols = initials if distinct else list(_SYMBOLS[: len(labels)])
        abbreviations.append((symbols, [*map("{} = {}".format, symbols, map(shown, labels))]))
    return [
        ({None: _TERMINAL} | dict(zip(labels, names, strict=True)), legend)
        for names, legend in abbreviations
    ]


def _grid_lines(across: _Axis, up: _Axis, cells: list[str]) -> list[str]:
    grid = np.full((len(across.values), len(up.values)), "", object)
    grid[across.places, up.places] = cells
    margin = padded([up.name, *map(shown, up.values[::-1]), across.name], right=True)
    columns = [
        padded(["", *column[::-1], shown(value)], right=True)
        for column, value in zip(grid.tolist(), across.values, strict=True)
    ]
    lines = [
        f"{side} │ {' '.join(row)}".rstrip() for side, *row in zip(margin, *columns, strict=True)
    ]
    rule = "─" * (width(margin[0]) + 1) + "┼" + "─" * (width(lines[-1]) - width(margin[0]) - 2)
    return [*lines[:-1], rule, lines[-1]]
