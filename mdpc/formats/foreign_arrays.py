"""A model from a file of arrays: which of them are P, R, the start and so on."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mdpc.analysis.inputs.array_files import ArrayFile, names_an_array, read_array
from mdpc.diagnostics import error
from mdpc.files import StrPath
from mdpc.formats.arrays import from_arrays
from mdpc.formats.spec_writer import criterion_lines, table_text
from mdpc.formats.transitions import Transitions, number
from mdpc.language import Overrides
from mdpc.model import Model

# The usual names of each array, in lower case and without underscores.
_NAMES = {
    "P": "p t q transition transitions transitionmatrix transitionprobabilities txmat prob probs",
    "R": "r reward rewards rewardmatrix rmat",
    "cost": "c cost costs",
    "start": "start d0 p0 mu0 isd initial initialdistribution initialstatedistrib",
    "final": "final finalvalues terminalvalues vterm",
    "discount": "discount gamma beta",
    "s_indices": "sindices",
    "a_indices": "aindices",
}


def read(
    path: StrPath, options: Overrides, given: Mapping[str, str], layout: str | None = None
) -> Model:
    """`given` names the arrays that have unusual names, or that are in other files."""
    arrays = _arrays(ArrayFile(path), given)
    minimise, stated = "cost" in arrays, arrays.pop("discount", None)
    discount = options.discount
    if discount is None and stated is not None and not options.average:
        if np.size(stated) != 1 or stated.dtype.kind not in "iuf":
            raise error(f"the discount in {path} is not one number", hint="give --discount")
        discount = float(stated.item())
    return from_arrays(
        arrays.pop("P"),
        arrays.pop("cost" if minimise else "R"),
        discount,
        horizon=options.horizon,
        average=options.average,
        layout=layout,
        minimise=minimise,
        name=Path(path).stem,
        **arrays,
    )


def spec_parts(model: Model) -> list[str]:
    """The criterion and the table, as text."""
    table = model.complete_spec.table
    assert table
    if table.periods > 1:
        hint = "keep it as a compiled model, with -o FILE.npz"
        raise error("a model with arrays for each period is not written as text", hint=hint)
    lines = criterion_lines(model.objective)
    if model.objective.final_reward:
        values = ", ".join(f"{s}: {number(v)}" for s, v in enumerate(model.stages.final_values()))
        lines.append(f"final {'cost' if model.minimise else 'reward'} {{{values}}}[state]")
    columns = table.state, table.action, table.target, table.probability, table.reward
    names = range(len(table.valuations)), range(len(model.actions))
    return [
        "\n".join(lines),
        table_text(Transitions(*names, *columns, table.start, model.minimise)),
    ]


def _arrays(file: ArrayFile, given: Mapping[str, str]) -> dict[str, Any]:
    roles = {role.lower(): role for role in _NAMES}
    for role in (role for role in given if role.lower() not in roles):
        raise error(f"unknown array {role!r}", hint=f"the arrays are {', '.join(_NAMES)}")
    names = {roles[role.lower()]: name for role, name in given.items()}
    if len(file.names) == 1:
        names.setdefault("P", file.names[0])
    settled = {*names, *("R", "cost") * bool(names.keys() & {"R", "cost"})}
    free = [name for name in file.names if name not in names.values()]
    for role in (role for role in _NAMES if role not in settled):
        found = [name for name in free if re.sub("[_ ]", "", name.lower()) in _NAMES[role].split()]
        found = [role] if role in found else found
        if len(found) > 1:
            raise error(f"{' and '.join(found)} could each be {role}", hint=_naming(file, role))
        if found:
            names[role] = found[0]
    if {"R", "cost"} <= names.keys():
        raise error(f"{file.path} has both rewards and costs", hint=_naming(file, "R"))
    for role in ("P", "cost" if "cost" in names else "R"):
        if role not in names:
            message = f"cannot tell which array of {file.path} is {role}"
            raise error(message, hint=f"{file.contents}; {_naming(file, role)}")
    return {
        role: read_array(name) if names_an_array(name) else file[name]
        for role, name in names.items()
    }


def _naming(file: ArrayFile, role: str) -> str:
    value = "FILE" if len(file.names) == 1 else "NAME"
    return f"name it, with `mdpc import {file.path} --arrays {role}={value}`"
