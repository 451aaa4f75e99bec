"""The orders in which other tools keep the axes of P and R.

A layout names the axes by letters: S for a state, A for the action and T for the period. The first
S is the state and the second the next state. A comma ends the axes that are stacked into rows.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from mdpc.diagnostics import error
from mdpc.formats.transitions import SUM_TOLERANCE

_TOOLS = {"mdptoolbox": "ASS", "quantecon": "SAS", "matlab": "SSA"}
_STATIONARY = ("ASS", "SAS", "SSA", "SA,S", "AS,S")
_BY_PERIOD = tuple(f"T{each}" for each in _STATIONARY) + tuple(f"{e}T" for e in _STATIONARY[:3])


def as_array(given: Any) -> Any:
    """A sparse or a dense array of reals. A list of matrices, or of such lists, stays a list."""
    if isinstance(given, np.ndarray) and given.dtype == object:  # such as MATLAB's cell arrays
        given = np.atleast_1d(given.squeeze()).tolist()
    if _holds_matrices(given):
        return list(map(as_array, given))
    if np.iscomplexobj(given):
        raise TypeError("they are complex")
    return given if sparse.issparse(given) else np.asarray(given, np.float64)


def _holds_matrices(given: Any) -> bool:
    is_list = isinstance(given, list | tuple) and len(given) > 0
    return is_list and all(getattr(each, "ndim", 0) >= 2 or _holds_matrices(each) for each in given)


def shape_of(array: Any) -> tuple[int, ...]:
    if not isinstance(array, list):
        return array.shape
    if len(shapes := set(map(shape_of, array))) > 1:
        raise error(
            f"the matrices of a list must have one shape, not {min(shapes)} and {max(shapes)}"
        )
    return len(array), *shapes.pop()


def layout_of(P: Any, given: str | None) -> str:
    """The layout that was given, or else the only one that P can have."""
    shape = shape_of(P)
    if given is not None:
        letters = _TOOLS.get(given.lower(), given.upper().replace(" ", ""))
        if letters not in _STATIONARY + _BY_PERIOD:
            hint = f"the layouts are {', '.join(_TOOLS)}, and {' '.join(_STATIONARY + _BY_PERIOD)}"
            raise error(f"unknown layout {given!r}", hint=hint)
        if not (fitting := [each for each in (letters, f"T{letters}") if _fits(shape, each)]):
            raise error(f"P has the shape {shape}, which is not the layout {given}")
        return fitting[0]
    # Periods of stacked rows have three axes too, and are read so only when that is asked for.
    fitting = [
        e for e in _STATIONARY + _BY_PERIOD if _fits(shape, e) and not ("T" in e and "," in e)
    ]
    if isinstance(P, list) and "ASS" in fitting:
        return "ASS"
    if not fitting or (len(shape) == 2 and shape[0] == shape[1]):
        hint = "a matrix with a row for each available pair needs s_indices and a_indices"
        raise error(
            f"P must be (A, S, S), (S, A, S), (S, S, A) or (S·A, S), not {shape}", hint=hint
        )
    if len(fitting) > 1 and isinstance(P, np.ndarray) and P.ndim == 4:
        fitting = [each for each in fitting if _is_stochastic(P, each)] or fitting
    elif isinstance(P, list) and len(shape) == 4:  # the list is the periods
        fitting = [each for each in fitting if each[0] == "T"] or fitting
    if len(fitting) > 1 and set(shape) != {1} and shape[1:] != (1,):
        choices = ", ".join(f'layout="{each}"' for each in fitting)
        hint = f"give the order of the axes, as one of {choices} (--layout on the command line)"
        if len(shape) == 2:
            hint += "; SA,S has a state's rows together, and AS,S an action's"
        raise error(f"the shape {shape} does not tell states from actions", hint=hint)
    return fitting[0]


def _fits(shape: tuple[int, ...], layout: str) -> bool:
    if layout.count("T") > 1 or 0 in shape or len(shape) != len(layout) - 2 * ("," in layout):
        return False
    if "," in layout:
        return shape[-2] % shape[-1] == 0
    return shape[layout.index("S")] == shape[layout.rindex("S")]


def _is_stochastic(P: np.ndarray, layout: str) -> bool:
    sums = P.sum(axis=layout.rindex("S"))
    return bool(((abs(sums - 1) <= SUM_TOLERANCE) | (sums == 0)).all())


def periods(array: Any, layout: str) -> Sequence[Any]:
    """The array of each period."""
    if "T" not in layout:
        return [array]
    return _slices(array, 0 if layout[0] == "T" else len(shape_of(array)) - 1)


def by_action(array: Any, layout: str) -> Sequence[Any]:
    """For each action, the matrix from states to next states."""
    if "," not in layout:
        return _slices(array, layout.index("A"))
    rows, size = array.shape
    count, array = rows // size, sparse.csr_array(array) if sparse.issparse(array) else array
    if layout == "SA,S":
        return [array[action::count] for action in range(count)]
    return [array[action * size : (action + 1) * size] for action in range(count)]


def _slices(array: Any, axis: int) -> Sequence[Any]:
    if isinstance(array, list):
        if axis == 0:
            return array
        array = np.array([each.toarray() if sparse.issparse(each) else each for each in array])
    return [array[(slice(None),) * axis + (index,)] for index in range(array.shape[axis])]
