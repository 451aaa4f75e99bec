"""The report of an approximate solution or evaluation."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mdpc.analysis.real.policy import LookaheadPolicy, label_of
from mdpc.analysis.real.refinement import Level
from mdpc.analysis.reporting.columns import argument_columns
from mdpc.analysis.reporting.solution import Listing, Solved, body, title, total_lines
from mdpc.diagnostics import Diagnostic, counted, error
from mdpc.matrices import Int64Array
from mdpc.model import Model
from mdpc.reports import Bounded, Coded, Column, Report, number
from mdpc.reports.numbers import bound
from mdpc.reports.table import summary_lines


def real_states(model: Model, finite: Model, states: Int64Array) -> Int64Array:
    """States of a grid model, packed as the real model packs them."""
    columns = finite.layout.columns(states)
    return model.layout.from_columns(columns) if columns and len(states) else states.copy()


def supported(estimate: float, values: Any) -> float:
    """The error for printing `values`. The largest keeps a digit, so as not to read as 0."""
    largest = float(np.abs(values).max(initial=0, where=np.isfinite(values)))
    return min(estimate, 10.0 ** math.floor(math.log10(largest)) / 2) if largest else estimate


def approximate(value: float, estimate: float) -> str:
    text = number(value, supported(estimate, value))
    return f"{float(text):.15g}" if "e" in text else text


@dataclass(frozen=True)
class GridListing(Listing):
    """The rows of the grid model, with the estimate for its bound and with sharpened arguments."""

    estimate: float = 0.0
    policy: LookaheadPolicy | None = None  # without one, the rows have no action

    @property
    def q_error(self) -> float:
        return supported(self.estimate, self.solution.values)

    def values_of(self, solution: Solved) -> Bounded:
        return Bounded(self.pick(lambda: solution.values) + 0.0, self.q_error)

    def columns(self) -> dict[str, Column]:
        policy = self.policy
        sharpens = policy and any(each.real_parameters for each in policy.model.spec.actions)
        if self.q and (sharpens or not policy):
            hint = "`mdpc explain --where ...` gives the Q-values in one state"
            raise error("--q needs a list of actions, which is not at hand here", hint=hint)
        columns = super().columns()
        if not policy:
            del columns["action"]
        elif sharpens and not self.summary:
            columns |= self._sharpened(policy)
        return columns

    def _sharpened(self, policy: LookaheadPolicy) -> dict[str, Column]:
        (steps, kept), finite = self.kept, self.solution.model
        states = real_states(policy.model, finite, finite.states[kept])
        actions, arguments = policy.looking.decide(states, steps)
        pairs = zip(actions.tolist(), arguments, strict=True)
        labels = Coded.distinct([label_of(policy.model, max(a, 0), reals) for a, reals in pairs])
        named = argument_columns(policy.model, actions)
        offsets = policy.model.spec.action_offsets
        for family, first, end in zip(
            policy.model.spec.actions, offsets, offsets[1:], strict=False
        ):
            rows = np.flatnonzero((first <= actions) & (actions < end))
            for slot, parameter in enumerate(family.real_parameters):
                cells = np.array(named[parameter.name].tolist(), object)
                cells[rows] = arguments[rows, slot]
                named[parameter.name] = Coded.of(cells.tolist())
        action = Coded(np.where(actions < 0, -1, labels.codes), labels.values)
        return {"action": action, "arguments": named}


def grid_fields(model: Model, level: Level, warnings: list[Diagnostic]) -> dict[str, Any]:
    on_grid, grid = level.on_grid, level.grid
    return {
        "model": model.name,
        "criterion": model.objective.kind,
        "method": on_grid.settings.method,
        "states": len(on_grid.model.states),
        "start_value": level.estimate.value,
        "error_bound": None,
        "error_estimate": level.estimate.error,
        "grid": {name: own.tolist() for name, own in {**grid.variables, **grid.parameters}.items()},
        "quadrature_nodes": grid.nodes if level.has_draws else None,
        "minimise": model.minimise,
        "diagnostics": [warning.to_json() for warning in warnings],
    }


def grid_facts(level: Level) -> dict[str, Any]:
    grid, estimate = level.grid, level.estimate.error
    axes = {**grid.variables, **grid.parameters}
    sizes = [f"{counted(len(own), 'point')} for {name}" for name, own in axes.items()]
    sizes += [f"{grid.nodes:,} nodes for each real draw"] * level.has_draws
    how = "what the policy earns in simulation" if level.estimate.is_simulated else "approximate"
    value = approximate(level.estimate.value, estimate / 20)  # rounded by under half the estimate
    return {
        "start value": f"{value} ({how})",
        "error estimate": f"{bound(estimate)} (not a proof)",
        "grid": ", ".join(sizes) or "none",
    }


def grid_report(
    model: Model,
    level: Level,
    listing: GridListing,
    warnings: list[Diagnostic],
    totals: dict[str, float],
    fields: dict[str, Any] | None = None,
    facts: dict[str, Any] | None = None,
) -> Report:
    """`facts`, if given, replace the usual lines."""
    heading = [title(level.on_grid.model), *summary_lines(facts or grid_facts(level))]
    heading += total_lines(
        model, {name: f"about {float(f'{total:.2g}'):g}" for name, total in totals.items()}
    )
    fields = (
        grid_fields(model, level, warnings)
        | ({"totals": totals} if totals else {})
        | (fields or {})
    )
    return Report(fields, listing.rows, heading, lambda screen: body(listing, screen))
