"""`solve`, for a finite model or a real one."""

import json
from dataclasses import replace
from functools import partial
from hashlib import sha256
from typing import TYPE_CHECKING, Any

import numpy as np

from mdpc import ir
from mdpc.analysis.solution import Solution, settings_of, solve_finite
from mdpc.diagnostics import error
from mdpc.files import StrPath, refuse_to_replace
from mdpc.model import Model
from mdpc.solvers import Method, Settings
from mdpc.solvers.checkpoint import kept_in

if TYPE_CHECKING:
    from mdpc.analysis.real.solution import GridSolution


def solve(
    model: Model,
    method: Method = "auto",
    tolerance: float | None = None,
    *,
    trace: bool = False,
    summary: bool = False,
    scheduler: Any = None,
    checkpoint: StrPath | None = None,
) -> "Solution | GridSolution":
    """The optimal values and a policy that attains them, within a proved bound: by default 1e-6.

    A model with real quantities is solved on a grid, with an estimate in place of the bound: by
    default within 1e-3 of the start value.
    `trace` keeps each sweep's values. A `summary` has no bias, and of a horizon only the start.
    `scheduler` is the address of a Dask scheduler or a `distributed.Client`, to run the backups on.
    `checkpoint` names a file from which a solve that was cut short goes on.
    """
    settings = settings_of(method, tolerance, trace, summary)
    if checkpoint is not None:
        _refuse_several_solves(model, "--checkpoint")
        refuse_to_replace(model.inputs, checkpoint)
        if trace:
            raise error("a checkpoint keeps no trace", hint="leave out one of the two")
    model = on_cluster(model, scheduler, settings)
    if model.spec.is_real:
        from mdpc.analysis.real.solution import solve_on_grids

        return solve_on_grids(model, replace(settings, bias=True), tolerance)
    with kept_in(checkpoint, partial(_identity, model, settings)):
        return solve_finite(model, settings)


def on_cluster(model: Model, scheduler: Any, settings: Settings) -> Model:
    """The model, or with a scheduler a copy of it whose backups run there."""
    if scheduler is None:
        return model
    from mdpc.cluster.models import distributed

    _refuse_several_solves(model, "--scheduler")
    if settings.trace or settings.method != "auto":
        message = f"{'a trace' if settings.trace else settings.method} needs the whole matrix"
        raise error(message, hint="leave it out, or solve without --scheduler")
    return distributed(model, scheduler)


def _refuse_several_solves(model: Model, option: str) -> None:
    objective = model.objective
    kinds = {
        "real quantities": model.spec.is_real,
        "constraints": objective.constraints,
        "a temperature": objective.temperature,
    }
    if kind := next((kind for kind, applies in kinds.items() if applies), None):
        message = f"{option} serves one solve, and a model with {kind} takes a series of them"
        raise error(message, hint=f"leave out {option}")


def _identity(model: Model, settings: Settings) -> str:
    """Saved steps of a horizon are trusted, so all that they depend on must be the same."""
    from mdpc.cluster.connection import source_digest

    digest = sha256(repr((source_digest(), settings)).encode())
    arrays = [model.states, *([model.factored.cells] if model.factored else [])]
    if table := (spec := model.complete_spec).table:  # its columns would be slow to write as JSON
        columns = {name: a for name, a in vars(table).items() if isinstance(a, np.ndarray)}
        arrays += columns.values()
        empty = table.model_copy(update={name: array[:0] for name, array in columns.items()})
        spec = spec.model_copy(update={"table": empty})
    digest.update(json.dumps(ir.to_json(spec, spans=False)).encode())
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
