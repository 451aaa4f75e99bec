"""From a file or a string to a model."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from mdpc.diagnostics import error
from mdpc.files import StrPath, input_at, read_source, text_source
from mdpc.language import Overrides, Program, analyse
from mdpc.model import Model
from mdpc.model.selection import Operator


def load(
    path: StrPath,
    constants: Mapping[str, Any] | None = None,
    *,
    max_states: int | None = None,
    operator: Operator = "auto",
    **overrides: Any,
) -> Model:
    """Reads a spec, a `.npz` that `mdpc compile` wrote, or a file of arrays; `-` is standard input.

    `constants` replaces constants by Python values, and `expressions={...}` by text in the
    language. `discount=`, `horizon=` and `average=True` change the criterion, and `start=`, a
    condition, the start. `grid={...}` gives real variables and parameters other grids.
    `max_states` bounds the exploration, which happens when first needed. `operator` is
    "stored" or "factored", in place of the one that is estimated to be faster.
    """
    changes = _overrides(constants, **overrides)
    suffix = Path(path).suffix.lower()
    if suffix in (".csv", ".tsv", ".drn"):
        hint = f"a table of transitions becomes one with `mdpc import {path} -o model.mdp`"
        raise error(f"{path} is not a spec", hint=hint)
    if suffix in (".npz", ".npy", ".mat"):
        model = _from_arrays(path, changes, max_states)
    else:
        model = Model(analyse(read_source(path), changes), max_states, operator)
    model.inputs = input_at(path)
    return model


def _from_arrays(path: StrPath, changes: Overrides, max_states: int | None) -> Model:
    from mdpc.formats import npz

    if Path(path).suffix.lower() == ".npz" and (model := npz.read(path, changes, max_states)):
        return model
    from mdpc.formats import foreign_arrays

    others = replace(changes, discount=None, horizon=None, average=False)
    model = foreign_arrays.read(path, changes, {})
    if others != Overrides():
        model = Model(Program.of(model.complete_spec, others))
    model.max_states = max_states
    return model


def loads(
    text: str,
    constants: Mapping[str, Any] | None = None,
    *,
    name: str = "<string>",
    max_states: int | None = None,
    operator: Operator = "auto",
    **overrides: Any,
) -> Model:
    """Like `load`, for the text of a spec. Messages call it `name`."""
    program = analyse(text_source(name, text), _overrides(constants, **overrides))
    return Model(program, max_states, operator)


def _overrides(constants: Mapping[str, Any] | None, **others: Any) -> Overrides:
    given = {name: value for name, value in others.items() if value is not None}
    if any(hasattr(value, "iloc") for value in (constants or {}).values()):
        from mdpc.analysis.inputs.constant_tables import with_tables

        constants = with_tables(constants or {})
    if isinstance(given.get("subject_to"), str):
        given["subject_to"] = [given["subject_to"]]
    return Overrides(constants=constants or {}, **given)
