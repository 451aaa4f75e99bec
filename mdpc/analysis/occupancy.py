"""`occupancy`: where the process is under a policy, at each step and in the long run."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count, islice
from typing import Any

import numpy as np

from mdpc import limits, progress, solvers
from mdpc.analysis.policies import Policy, PolicyLike, weights_by_step
from mdpc.analysis.policy_io import as_policy
from mdpc.analysis.reporting.columns import natural_order, slots
from mdpc.analysis.reporting.result import Result
from mdpc.analysis.solver_messages import accuracy_warnings
from mdpc.diagnostics import SpecError, error
from mdpc.ir.visit import reads_step
from mdpc.matrices import FloatArray, Matrices
from mdpc.model import Model
from mdpc.reports import Bounded, Coded, Column, Report, Rows, Screen, table_lines
from mdpc.reports.table import shown, summary_lines

ENDED = "(ended)"  # by `terminate`, which leaves no state
_USUAL_STEPS = 20
_SIDE_BY_SIDE = 10  # groups that get a column each in a table
_SHOWN_ERROR = 1e-12  # of a probability at one step: far more than rounding adds up to


def distributions(policy: Policy) -> Iterator[FloatArray]:
    """The distribution over the states at step 0, 1 and so on. A terminal state keeps its share."""
    model, weights = policy.model, weights_by_step(policy)
    shares = model.matrices().start
    absorbed = np.zeros(len(shares))
    for step in count():
        yield shares + absorbed
        matrices = model.matrices(step)
        absorbed += shares * matrices.terminal
        shares = (shares[matrices.s_indices] * weights(step)) @ matrices.P


def occupancy(
    model: Model,
    policy: PolicyLike = "optimal",
    by: str | None = None,
    *,
    steps: int | None = None,
    long_run: bool = False,
) -> "Occupancy":
    """The probability of each value of `by`, a variable or an expression, at steps 0 to `steps`.

    By default `by` is the whole state, and `steps` the horizon or 20. With `long_run`, it also
    gives the limit of the mean over the steps.
    """
    horizon = model.objective.horizon
    steps = horizon or _USUAL_STEPS if steps is None else steps
    if not isinstance(steps, int) or not 0 <= steps <= (horizon or limits.HORIZON):
        raise error(f"the steps must be from 0 to {horizon or limits.HORIZON:,}, not {steps}")
    if model.objective.time_discount not in (None, 1):
        message = "with a `race`, a discount acts as a chance of ending, which would distort this"
        raise error(message, model.objective.span, "add --average or --discount 1")
    if long_run and horizon:
        raise error("a model with a horizon has no long run", hint="add --horizon none")
    if by is None and len(names := [name for name, _ in slots(model)]) == 1:
        by = names[0]
    values, groups = _groups(model, by)
    if (steps + 1) * len(values) > limits.OCCUPANCY_CELLS:
        message = f"{len(values):,} values at {steps + 1:,} steps are past the limit of "
        raise error(f"{message}{limits.OCCUPANCY_CELLS:,}", hint="use --by, or fewer --steps")
    followed, table = as_policy(model, policy), np.zeros((steps + 1, len(values) + 1))
    weights = weights_by_step(followed)
    for step, shares in enumerate(islice(distributions(followed), steps + 1)):
        progress.report("Following the distribution", step, steps)
        table[step, :-1] = np.bincount(groups, shares, len(values))
        if step < steps and (matrices := model.matrices(step)).ends.any():
            table[step + 1, -1] = shares[matrices.s_indices] * weights(step) @ matrices.ends
    table[:, -1] = table[:, -1].cumsum()
    limit, bound = _long_run(followed, groups, len(values)) if long_run else (None, 0.0)
    kept = np.flatnonzero(table.any(axis=0) | (False if limit is None else limit > 0))
    values = [ENDED if group == len(values) else values[group] for group in kept.tolist()]
    limit = None if limit is None else limit[kept]
    return Occupancy(model, followed, by or "state", values, table[:, kept], limit, bound)


def _groups(model: Model, by: str | None) -> tuple[Sequence[Any], np.ndarray]:
    """The values of `by` in their natural order, and each state's place among them."""
    states, domains = model.states, dict(slots(model))
    if by is None:
        if len(states) > limits.OCCUPANCY_GROUPS:
            hint = f"name a variable or an expression, as in --by {next(iter(domains))}"
            raise error(f"{len(states):,} states are too many to list", hint=hint)
        order = natural_order(model, states)
        return [model.layout.label(states[state]) for state in order], np.argsort(order)
    if (name := by.strip()) in domains:
        positions = model.layout.positions(states)[:, list(domains).index(name)]
        used, groups = np.unique(positions, return_inverse=True)
        return [domains[name].values[place] for place in used.tolist()], groups
    expression = model.program.number(name, "--by")
    if reads_step(expression):
        raise error("--by cannot read `step`", expression.span, "each step has its own row")
    numbers = model.evaluate(expression, states)
    for state in np.flatnonzero(~np.isfinite(numbers))[:1]:
        label = model.layout.label(states[state])
        raise error(f"this is {numbers[state]} in the state {label}", expression.span)
    used, groups = np.unique(numbers, return_inverse=True)
    with suppress(SpecError):
        model.program.condition(name, "--by")
        return [*map(bool, used)], groups
    return [int(x) if x.is_integer() else x for x in used.tolist()], groups


def _long_run(policy: Policy, groups: np.ndarray, n_groups: int) -> tuple[FloatArray, float]:
    """Each group's share is the gain of the chain when it pays 1 in that group. Also gives the
    largest of their proved bounds."""
    from scipy import sparse

    if n_groups > limits.OCCUPANCY_GROUPS:
        message = (
            f"{n_groups:,} values are past the long run's limit of {limits.OCCUPANCY_GROUPS:,}"
        )
        raise error(message, hint="group them more coarsely, as in --by 'x // 10'")
    given, weights = policy.model.matrices(), policy.weights()
    n, rows = given.n_states + 1, np.flatnonzero(weights)  # the last state stands for ENDED
    mixture = sparse.csr_array((weights[rows], (given.s_indices[rows], rows)), (n, len(weights)))
    moves = mixture @ sparse.hstack([given.P, sparse.csr_array(given.ends[:, None])], "csr")
    moves += sparse.diags_array(np.append(np.diff(given.first_row) == 0, 1.0))
    moves.eliminate_zeros()
    zeros, first_row = np.zeros(n), np.arange(n + 1, dtype=np.int32)
    arrays = first_row, moves.indptr, moves.indices, moves.data, zeros, zeros
    chain = Matrices(*arrays, first_row[:-1] * 0, zeros > 0, zeros, np.append(given.start, 0))
    objective = policy.model.objective.model_copy(update={"kind": "average", "discount": 1.0})
    times = np.ones(n)  # with races, the long run is a share of the time
    if given.durations is not None:
        times = np.where(np.diff(mixture.indptr) > 0, mixture @ given.durations, 1.0)
        chain = replace(chain, durations=times)
    groups, shares, bound = np.append(groups, n_groups), np.zeros(n_groups + 1), 0.0
    for group in range(n_groups + given.ends.any()):
        paying, settings = replace(chain, R=times * (groups == group)), solvers.Settings(bias=False)
        with progress.listening(None):
            found = solvers.solve_for_measure(paying, objective, settings)
        progress.report("Finding the long run", group, n_groups)
        accuracy_warnings(found, settings.tolerance)
        shares[group], bound = found.start_value, max(bound, found.start_bound)
    return shares, bound


@dataclass(eq=False, repr=False)
class Occupancy(Result):
    model: Model
    policy: Policy
    by: str
    values: list[Any]  # of `by`, without those that never occur
    probabilities: FloatArray  # indexed by step and value
    long_run: FloatArray | None
    error_bound: float  # of the long run

    def rows(self) -> Rows:
        """One for each step and value. The long run comes last, and has no step."""
        table = self.probabilities
        steps = Coded(np.arange(len(table)), range(len(table)))
        if self.long_run is not None:
            table, steps = (
                np.vstack([table, self.long_run]),
                replace(steps, codes=np.append(steps.codes, -1)),
            )
        step, value = np.divmod(np.arange(table.size), table.shape[1])
        chances = Bounded(table.ravel(), self.error_bound + _SHOWN_ERROR)
        return Rows(
            {"step": steps[step], "value": Coded(value, self.values), "probability": chances}
        )

    def report(self) -> Report:
        fields = {"model": self.model.name, "policy": self.policy.name, "by": self.by}
        fields |= {} if self.long_run is None else {"error_bound": self.error_bound}  # type: ignore[dict-item]
        title = f"{shown(self.model.name)}: the probability of each value of {shown(self.by)}"
        heading = [title, *summary_lines({"policy": self.policy.name})]
        return Report(fields, self.rows(), heading, self._table)

    def _table(self, screen: Screen | None) -> Iterator[str]:
        rows, width = self.rows(), len(self.values)
        steps = rows.columns["step"].spell(lambda step: "long run" if step is None else step)  # type: ignore[union-attr]
        if width > _SIDE_BY_SIDE:
            return table_lines(Rows(rows.columns | {"step": Coded.of(steps)}), screen)
        columns: dict[str, Column] = {"step": Coded.of(steps[::width])}
        for place, value in enumerate(self.values):
            name = shown(value) + " " * (shown(value) in columns)
            columns[name] = rows[place::width].columns["probability"]
        return table_lines(Rows(columns), screen)
