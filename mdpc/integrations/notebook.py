"""Jupyter: how models and results show themselves, and the `%%mdp` cell."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import mdpc
from mdpc.analysis.real.solution import GridSolution
from mdpc.analysis.reporting.result import Result
from mdpc.analysis.solution import Solution
from mdpc.diagnostics import SpecError
from mdpc.drawing.pictures import Picture
from mdpc.integrations.html import Table, lines_html, picture_html, remark_html, table_html
from mdpc.learning.results import Run
from mdpc.learning.training import Comparison
from mdpc.model import Model
from mdpc.reports.table import summary_lines

_ROWS = 20
_PLOTTED = 2_000_000  # values; more would make a cell slow to show


def display(thing: Model | Result) -> dict[str, str]:
    """A model or a result as a MIME bundle: its facts, a picture and its first rows."""
    parts = _model_parts(thing) if isinstance(thing, Model) else _result_parts(thing)
    return {"text/plain": repr(thing), "text/html": f'<div class="mdp">{"".join(parts)}</div>'}


def _model_parts(model: Model) -> Iterator[str]:
    try:
        state = mdpc.Viewer(model).picture() if model.program.view else None
        diagram = None if state and model.spec.is_real else mdpc.render(model)
    except SpecError as fault:
        yield lines_html([repr(model), str(fault)])
        return
    yield lines_html([repr(model)])
    if state:
        yield picture_html(state)
    if diagram is None or (state and diagram.notes):
        return
    yield picture_html(diagram)
    if diagram.notes:
        yield remark_html("Part of the model. See more with mdpc.render(model, around=STATE).")


def _result_parts(result: Result) -> Iterator[str]:
    report = result.report()
    yield lines_html(report.heading or summary_lines(dict(report.fields)))
    with suppress(SpecError):  # the numbers are shown even if there is no picture
        if picture := _picture_of(result):
            yield picture_html(picture)
    if report.rows:
        yield table_html(Table.of(report.rows, _ROWS))


def _picture_of(result: Result) -> Picture | None:
    if isinstance(result, Solution):
        if result.trace:
            return mdpc.plot_trace(result)
        return _diagram_or_plot(result) if result.values.size <= _PLOTTED else None
    if isinstance(result, GridSolution):
        return mdpc.plot(result)
    return mdpc.plot_learning(result) if isinstance(result, Run | Comparison) else None


def _diagram_or_plot(solution: Solution) -> Picture:
    """The diagram if it holds the whole model and there is no view, and otherwise the plot."""
    if solution.model.program.view:
        return mdpc.plot(solution)
    diagram = mdpc.render(solution.model, solution)
    return mdpc.plot(solution) if diagram.notes else diagram


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext mdpc` calls this."""
    from IPython.core.error import UsageError

    def mdp(line: str, cell: str) -> Model:
        """Defines a model from the cell: `%%mdp robot` names it robot, and `%%mdp` alone, model."""
        name = line.strip() or "model"
        if not name.isidentifier():
            raise UsageError(f"%%mdp takes the name of a variable, not {name!r}")
        model = shell.user_ns[name] = mdpc.loads("\n" + cell, name="<cell>")
        return model

    shell.register_magic_function(mdp, "cell")
