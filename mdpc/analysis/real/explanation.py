"""`explain` for a model with real quantities: the lookahead from one exact state."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mdpc import ir, limits
from mdpc.analysis.policies import PolicyLike, means_optimal
from mdpc.analysis.real.policy import check_step, label_of
from mdpc.analysis.real.report import approximate, grid_fields, supported
from mdpc.analysis.real.solution import GridSolution, solve_on_grids
from mdpc.analysis.reporting.columns import state_columns
from mdpc.analysis.reporting.result import Result
from mdpc.analysis.reporting.solution import title
from mdpc.analysis.solution import settings_of
from mdpc.diagnostics import error
from mdpc.ir.passes import build
from mdpc.ir.visit import fixed_step, rewrite
from mdpc.matrices import Int64Array
from mdpc.model import Model
from mdpc.model.lookahead import Option
from mdpc.reports import Bounded, Coded, Column, Report, Rows, Screen, table_lines
from mdpc.reports.table import shown


def explain_real(
    model: Model, condition: ir.Expr, policy: PolicyLike | None, tolerance: float | None
) -> "RealExplanation":
    step = fixed_step(condition) or 0
    check_step(model, step)
    at_step = rewrite(condition, lambda n: build.number(step, n.span) if type(n) is ir.Step else n)
    states = model.states_where(at_step, limits.EXPLAINED_STATES)
    if not len(states):
        raise error("no state satisfies this", condition.span)
    if type(policy) is GridSolution and policy.model is model:
        solution = policy
    elif policy is None or means_optimal(model, policy):
        solution = solve_on_grids(model, settings_of("auto", tolerance), tolerance)
    else:
        hint = "`mdpc evaluate` gives the values of another"
        raise error("in a real model only the optimal policy is explained", hint=hint)
    lookahead = solution.level.lookahead
    looking = lookahead.begin()
    options = [looking.options(state, step) for state in states]
    return RealExplanation(solution, states, step, options, lookahead.values(states, step).tolist())


@dataclass(frozen=True, repr=False)
class RealExplanation(Result):
    solution: GridSolution
    states: Int64Array
    step: int
    options: list[list[Option]]  # for each state; none where it is terminal
    values: list[float]

    def report(self) -> Report:
        model, level = self.solution.model, self.solution.level
        paid, discount = model.objective.payment, model.objective.discount
        later = "bias" if model.objective.kind == "average" else "value"
        later = f"{discount:.6g} × " * (discount < 1) + f"the mean {later} of the next state"
        equation = f"Q is the mean {paid} + {later}, approximately; * marks the action taken"
        fields = grid_fields(model, level, self.solution.warnings)
        return Report(fields, self.rows(), [title(level.on_grid.model), equation], self._lines)

    def rows(self) -> Rows:
        """A row for each action, with its best real arguments, and one for each terminal state."""
        model, nothing = self.solution.model, Option(-1, np.zeros(0), np.nan, np.nan)
        listed = [own or [nothing] for own in self.options]
        owners = np.repeat(np.arange(len(listed)), list(map(len, listed)))
        columns: dict[str, Column] = {"state": state_columns(model, self.states[owners])}
        if model.objective.horizon is not None:
            columns["step"] = np.full(len(owners), self.step)
        columns["value"] = np.array(self.values)[owners]
        options = [option for own in listed for option in own]
        taken = [
            option is self._best(own)
            for own, rows in zip(self.options, listed, strict=True)
            for option in rows
        ]
        return Rows(columns | self._columns(options, "q") | {"taken": np.array(taken)})

    def _best(self, options: list[Option]) -> Option | bool:
        best = min if self.solution.model.minimise else max
        return best(options, key=lambda option: option.q) if options else False

    def _columns(self, options: list[Option], q_name: str) -> dict[str, Column]:
        model = self.solution.model
        q, paid = (np.array([getattr(each, name) for each in options]) for name in ("q", "reward"))
        later = (q - paid) / (model.objective.discount or np.nan)
        labels = [
            label_of(model, o.action, o.arguments) if o.action >= 0 else None for o in options
        ]
        error = supported(self.solution.error_estimate, q)
        return {
            "action": Coded.of(labels),
            q_name: Bounded(q, error),
            model.objective.payment: Bounded(paid, supported(error, paid)),
            "next_value": Bounded(later, error),
        }

    def _lines(self, screen: Screen | None) -> Iterator[str]:
        model = self.solution.model
        at = "" if model.objective.horizon is None else f" at step {self.step}"
        for place, (state, options) in enumerate(zip(self.states, self.options, strict=True)):
            value = approximate(self.values[place], self.solution.error_estimate)
            yield from [""] * (place > 0)
            yield f"{shown(model.layout.label(state))}{at}: value {value}" + ", terminal" * (
                not options
            )
            if options:
                marks = Coded.of(["*" * (each is self._best(options)) for each in options])
                rows = Rows({"": marks} | self._columns(options, "Q"))
                yield from (f"  {line}" for line in table_lines(rows, screen))
