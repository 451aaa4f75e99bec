"""The report of a solution or an evaluation: its fields, its opening lines and its rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from mdpc.analysis.policies import ExpressionPolicy, Policy, TabularPolicy, UniformPolicy, pairs_of
from mdpc.analysis.reporting.columns import argument_columns, natural_order, state_columns
from mdpc.analysis.reporting.policy_summary import policy_summary
from mdpc.analysis.totals import Slack
from mdpc.diagnostics import Diagnostic, counted, width
from mdpc.ir.visit import reads_step
from mdpc.model import Model
from mdpc.model.memory import require_memory
from mdpc.reports import Bounded, Coded, Column, Ragged, Report, Rows, Screen, number, table_lines
from mdpc.reports.numbers import bound
from mdpc.reports.table import padded, short, shown, summary_lines
from mdpc.solvers import Settings

if TYPE_CHECKING:
    from mdpc.analysis.measures import Measure
    from mdpc.analysis.resampling import Uncertainty

_SIDE_BY_SIDE = 8  # up to this many actions, each Q-value gets a column
_DRAWS = 5  # states in which a constrained policy draws that are named above the table
_TRACED = 12  # on a terminal, this many states get a column in a trace


class Solved(Protocol):
    """What a report reads of a `Solution`."""

    model: Model
    settings: Settings
    warnings: list[Diagnostic]

    @property
    def start_value(self) -> float: ...
    @property
    def start_bound(self) -> float: ...
    @property
    def error_bound(self) -> float: ...
    @property
    def steps(self) -> int | None: ...
    @property
    def present(self) -> np.ndarray: ...
    @property
    def values(self) -> np.ndarray: ...
    @property
    def policy(self) -> np.ndarray: ...
    @property
    def bias(self) -> np.ndarray | None: ...
    @property
    def bias_bound(self) -> float | None: ...
    @property
    def trace(self) -> tuple[np.ndarray, ...]: ...
    @property
    def totals(self) -> dict[str, float]: ...
    @property
    def total_bounds(self) -> dict[str, float]: ...
    @property
    def constraints(self) -> list[Slack]: ...

    def weights(self, step: int) -> np.ndarray: ...

    def uncertainty(self, resamples: int | None = None) -> "Uncertainty | None": ...

    def q_in(self, states: np.ndarray, step: int) -> tuple[np.ndarray, ...]: ...


class Evaluated(Solved, Protocol):
    """What it also reads of an `Evaluation`."""

    followed: Policy

    @property
    def optimum(self) -> Solved | None: ...


@dataclass(frozen=True)
class Listing:
    """The rows of a solution: the states and steps that are shown, and their columns."""

    solution: Solved
    where: str | None = None
    q: bool = False
    summary: bool = False
    resamples: int | None = field(default=None, kw_only=True)

    @cached_property
    def kept(self) -> tuple[np.ndarray, np.ndarray]:
        """The step and the state of each row."""
        if self.summary:
            return np.zeros(0, int), np.zeros(0, int)
        model, keep = self.solution.model, self._satisfied()
        count, hint = int(keep.sum()), "keep fewer with --where, or none with --summary"
        require_memory(count * (200 + 24 * len(model.layout.sizes)), f"{count:,} rows", hint)
        wanted = np.flatnonzero(keep.any(axis=0))
        order = wanted[natural_order(model, model.states[wanted])]
        steps, places = np.nonzero(keep[:, order])
        return steps, order[places]

    @cached_property
    def rows(self) -> Rows:
        return Rows(self.columns())

    def columns(self) -> dict[str, Column]:
        solution, model = self.solution, self.solution.model
        steps, states = self.kept
        columns: dict[str, Column] = {"state": state_columns(model, model.states[states])}
        if solution.steps is not None:
            columns["step"] = steps
        columns["value"] = self.values_of(solution)
        columns["action"] = actions = Coded(
            self.pick(lambda: solution.policy).astype(int), model.actions
        )
        if arguments := argument_columns(model, actions.codes):
            columns["arguments"] = arguments
        if (bias := solution.bias) is not None:
            columns["bias"] = Bounded(bias[states] + 0.0, self.q_error)
        if solution.trace:
            columns["trace"] = [sweep[states] + 0.0 for sweep in solution.trace]
        return columns | self._probabilities() | self._best() | self._q_values()

    @property
    def q_error(self) -> float:
        """The bound on the error of a Q-value."""
        return self.solution.error_bound + (self.solution.bias_bound or 0.0)

    def values_of(self, solution: Solved) -> Bounded:
        return Bounded(self.pick(lambda: solution.values) + 0.0, solution.error_bound)

    def pick(self, by_state: Callable[[], np.ndarray]) -> np.ndarray:
        return np.zeros(0) if self.summary else np.atleast_2d(by_state())[self.kept]

    def _satisfied(self) -> np.ndarray:
        model, present = self.solution.model, np.atleast_2d(self.solution.present)
        if self.where is None:
            return present
        condition = model.program.condition(self.where, "--where")
        if not reads_step(condition):
            return present & (model.evaluate(condition, model.states) != 0)
        keep = present.copy()
        for step, here in enumerate(present):
            keep[step, here] = model.evaluate(condition, model.states[here], step) != 0
        return keep

    def _probabilities(self) -> dict[str, Column]:
        """The column of action probabilities, if the policy is stochastic in any listed state."""
        solution = self.solution
        if isinstance(getattr(solution, "followed", None), TabularPolicy | None):
            return {}
        first, actions, (weights,) = self._by_action(self._weights_in)
        chances = Ragged(first, actions, Bounded(weights, 0.0)).keeping(weights > 0)
        return {"probabilities": chances} if (np.diff(chances.first) > 1).any() else {}

    def _best(self) -> dict[str, Column]:
        """For an estimated model, the share of the resamples in which each action is best."""
        found = self.solution.uncertainty(self.resamples)
        if found is None or (best := found.best) is None:
            return {}
        first, actions, (shares,) = self._by_action(
            lambda states, step: pairs_of(self.solution.model, states, step, best[step])
        )
        return {"best": Ragged(first, actions, Bounded(shares, 0.005)).keeping(shares > 0)}

    def _weights_in(self, states: np.ndarray, step: int) -> tuple[np.ndarray, ...]:
        model, policy = self.solution.model, getattr(self.solution, "followed", None)
        if model.factored and isinstance(policy, ExpressionPolicy | UniformPolicy):
            from mdpc.analysis.factored import weights_in

            return weights_in(policy, states, step)
        return pairs_of(model, states, step, self.solution.weights(step))

    def _q_values(self) -> dict[str, Column]:
        if not self.q:
            return {}
        first, actions, (q, tied) = self._by_action(self.solution.q_in, kinds=2)
        ties = Ragged(first, actions).keeping(tied > 0)
        return {"ties": ties, "q": Ragged(first, actions, Bounded(q + 0.0, self.q_error))}

    def _by_action(
        self, listed: Callable[[np.ndarray, int], Sequence[np.ndarray]], kinds: int = 1
    ) -> tuple[np.ndarray, Coded, np.ndarray]:
        """The offsets of the listed states' actions, those actions, and the amounts of each."""
        model = self.solution.model
        counts, actions, amounts = [np.zeros(1, int)], [np.zeros(0, int)], [np.zeros((kinds, 0))]
        for step, states in self._states_by_step():
            first, own, *by_action = listed(states, step)
            counts.append(np.diff(first))
            actions.append(own)
            amounts.append(np.array(by_action, float))
        names = Coded(np.concatenate(actions), model.actions)
        return np.cumsum(np.concatenate(counts)), names, np.concatenate(amounts, axis=1)

    def _states_by_step(self) -> Iterator[tuple[int, np.ndarray]]:
        steps, states = self.kept
        edges = [*np.flatnonzero(np.diff(steps, prepend=-1)).tolist(), len(steps)]
        return ((int(steps[start]), states[start:end]) for start, end in pairwise(edges))


def solution_report(listing: Listing) -> Report:
    solution = listing.solution
    heading = [
        title(solution.model),
        *summary_lines(_facts(solution, listing.resamples)),
        *_total_lines(solution),
        *(_draw_lines(solution) if solution.model.objective.constraints else ()),
    ]
    return Report(
        fields_of(solution, listing.resamples),
        listing.rows,
        heading,
        lambda screen: body(listing, screen),
    )


def evaluation_report(
    evaluation: Evaluated, listing: Listing, measures: list["Measure"], compare: bool
) -> Report:
    fields: dict[str, Any] = {"policy": evaluation.followed.name}
    facts = fields | _facts(evaluation, listing.resamples)
    beside: dict[str, Column] = {}
    if compare:
        fields |= {
            name: getattr(evaluation, name) for name in ("optimal_value", "gap", "largest_gap")
        }
    if compare and (optimum := evaluation.optimum):
        error = evaluation.error_bound + optimum.error_bound
        facts["optimum"] = number(optimum.start_value, optimum.start_bound)
        if fields["gap"] is not None:
            facts["gap"] = f"{number(fields['gap'], error)} at the start"
        if fields["largest_gap"] is not None:
            facts["gap"] += f", at most {number(fields['largest_gap'], error)} in any state"
        beside["optimum"] = listing.values_of(optimum)
    if measures:
        fields["measures"] = [asdict(measure) for measure in measures]
    heading = [
        title(evaluation.model),
        *summary_lines(facts),
    ]
    heading += [_measure_line(evaluation.model, each) for each in measures]
    heading += _total_lines(evaluation)
    fields = fields_of(evaluation, listing.resamples) | fields
    return Report(fields, listing.rows, heading, lambda screen: body(listing, screen, beside))


def title(model: Model) -> str:
    criterion, noun = model.objective.as_written, model.objective.payment
    discount = f"discount {criterion.discount:.15g}" + " per unit of time" * criterion.is_timed
    aim = {
        "discounted": f"{noun} at {discount}",
        "total": f"total {noun}",
        "average": f"average {noun} per {criterion.unit}",
        "horizon": f"{noun} over {counted(criterion.horizon or 0, 'step')}"
        + f" at {discount}" * (criterion.discount < 1),
    }
    basis = ", estimated from data" * (model.spec.evidence is not None)
    basis += f", temperature {criterion.temperature:.15g}" if criterion.temperature else ""
    return (
        f"{shown(model.name)}: {counted(len(model.states), 'state')}, {aim[criterion.kind]}{basis}"
    )


def fields_of(solution: Solved, resamples: int | None = None) -> dict[str, Any]:
    model = solution.model
    return {
        "model": model.name,
        "criterion": model.objective.as_written.kind,
        "method": solution.settings.method,
        "states": len(model.states),
        "start_value": solution.start_value,
        "error_bound": solution.error_bound,
        "start_bound": solution.start_bound,
        **({} if solution.bias is None else {"bias_bound": solution.bias_bound}),
        **{name: getattr(solution, name) for name in ("totals", "total_bounds") if model.amounts},
        **_estimate_fields(solution, resamples),
        **(
            {"constraints": [each._asdict() for each in solution.constraints]}
            if model.objective.constraints
            else {}
        ),
        **({"temperature": model.objective.temperature} if model.objective.temperature else {}),
        "start_states": _start_states(model),
        "minimise": model.minimise,
        "diagnostics": [warning.to_json() for warning in solution.warnings],
    }


def _estimate_fields(solution: Solved, resamples: int | None) -> dict[str, Any]:
    if solution.model.spec.evidence is None:
        return {}
    found = solution.uncertainty(resamples)
    interval, count = (list(found.interval), found.resamples) if found else (None, 0)
    return {"estimated": True, "interval": interval, "resamples": count}


def _start_states(model: Model) -> int:
    return int(np.count_nonzero(model.start_probabilities))


def _facts(solution: Solved, resamples: int | None = None) -> dict[str, Any]:
    value, starts = (
        number(solution.start_value, solution.start_bound),
        _start_states(solution.model),
    )
    over = "from 1 start state" if starts == 1 else f"the mean over {starts:,} start states"
    facts = {"start value": f"{value} ({over})", "error bound": bound(solution.error_bound)}
    if solution.model.spec.evidence:
        facts["error bound"] += ", for the solver alone: the model is an estimate"
        if found := solution.uncertainty(resamples):
            ends = map(short, found.interval)
            what = f"for this policy's true value ({found.resamples:,} resamples)"
            facts["95% interval"] = f"{' to '.join(ends)}, {what}"
    return facts


def _total_lines(solution: Solved) -> list[str]:
    bounds = solution.total_bounds
    figures = {n: number(total, bounds[n]) or "no limit" for n, total in solution.totals.items()}
    lines = total_lines(solution.model, figures)
    if constraints := solution.constraints:
        lines += ["", "constraints"]
        for text, each in zip(
            padded([shown(c.text) for c in constraints]), constraints, strict=True
        ):
            slack = number(each.slack, each.slack_bound + solution.error_bound * bool(each.price))
            price = "" if each.price is None else f", price {each.price:.6g}"
            lines.append(f"  {text}  slack {slack}{price}")
    return lines


def _draw_lines(solution: Solved) -> list[str]:
    """Under constraints the policy draws in few states, which a long table would not show."""
    model, horizon = solution.model, solution.model.objective.horizon
    draws: dict[str, str] = {}
    count = 0
    for step in range(horizon or 1):
        m, weights = model.matrices(step), solution.weights(step)
        states = np.flatnonzero(np.bincount(m.s_indices[weights > 0], minlength=1) > 1)
        count += len(states)
        for state in states[natural_order(model, model.states[states])][: _DRAWS - len(draws)]:
            rows = (row for row in range(*m.first_row[state : state + 2]) if weights[row])
            at = f" at step {step}" if horizon else ""
            draws[shown(model.layout.label(model.states[state])) + at] = ", ".join(
                f"{model.actions[m.a_indices[r]]} {weights[r]:.6g}" for r in rows
            )
    if not count:
        return []
    lines = [
        f"  {place}  {shown(draw)}"
        for place, draw in zip(padded([*draws]), draws.values(), strict=True)
    ]
    more = [f"  ... and {count - len(lines):,} more"] * (count > len(lines))
    return ["", f"the policy draws its action in {counted(count, 'state')}", *lines, *more]


def total_lines(model: Model, figures: dict[str, str]) -> list[str]:
    """A heading, and each named amount with its figure."""
    if not figures:
        return []
    how = ", discounted" * (model.objective.as_written.discount < 1)
    how += f" per {model.objective.unit}" * (model.objective.kind == "average")
    lines = zip(padded(list(figures)), figures.values(), strict=True)
    return ["", f"totals{how}", *(f"  {name}  {figure}" for name, figure in lines)]


def _measure_line(model: Model, measure: "Measure") -> str:
    mean = "over time" if model.objective.is_timed else "per step"
    figures = {
        mean + " in the long run" * (measure.over == "long run"): measure.mean,
        "in all per episode": measure.total,
        "at the end": measure.at_end,
    }
    told = [
        f"{number(figure, measure.error_bound)} {name}"
        for name, figure in figures.items()
        if figure is not None and not np.isnan(figure)
    ]
    return f"mean of {shown(measure.expression)}: {', '.join(told)}"


def body(
    listing: Listing, screen: Screen | None, beside: dict[str, Column] | None = None
) -> Iterator[str]:
    if listing.solution.trace:
        yield from table_lines(_sweeps(listing, screen), screen)
        yield from [""] * bool(listing.rows)
    if not listing.rows:
        yield from ["no state satisfies --where"] * (not listing.summary and bool(listing.where))
        return
    yield from table_lines(_table_rows(listing.rows, beside or {}, screen), screen)
    if screen and "action" in listing.rows.columns and "probabilities" not in listing.rows.columns:
        yield from policy_summary(listing.rows, screen)


def _table_rows(rows: Rows, beside: dict[str, Column], screen: Screen | None) -> Rows:
    columns = {
        name: column for name, column in rows.columns.items() if name not in ("trace", "arguments")
    }
    first = {name: columns.pop(name) for name in ("step", "state", "value") if name in columns}
    if isinstance(chances := columns.pop("probabilities", None), Ragged):
        columns["action"] = _without_certainties(chances)
    q, ties = columns.pop("q", None), columns.pop("ties", None)
    rows = Rows(first | beside | columns)
    if not (isinstance(q, Ragged) and isinstance(ties, Ragged)):
        return rows
    if len(used := np.unique(q.names.codes)) <= _SIDE_BY_SIDE:
        wide = {f"Q({action})": column for action, column in q.spread(used).items()}
        tied: dict[str, Column] = {"ties": ties} if (np.diff(ties.first) > 1).any() else {}
        table = Rows(rows.columns | wide | tied)
        if not screen or max(map(width, table_lines(table[: screen.rows]))) <= screen.width:
            return table
    return _one_row_per_action(rows, q, ties)


def _without_certainties(chances: Ragged) -> Ragged:
    """A probability of 1 is left blank, so that the states where the policy draws stand out."""
    assert chances.values is not None
    is_sole = (np.diff(chances.first) == 1)[chances.owners]
    return replace(chances, values=Bounded(np.where(is_sole, np.nan, chances.values.values), 0.0))


def _one_row_per_action(rows: Rows, q: Ragged, ties: Ragged) -> Rows:
    """Repeats each state's row for each of its actions, which leaves out terminal states."""
    assert q.values is not None
    count = len(q.names.values)
    tied = np.isin(q.owners * count + q.names.codes, ties.owners * count + ties.names.codes)
    added: dict[str, Column] = {
        "option": q.names,
        "Q": q.values,
        "tied": Coded(tied.astype(int), ["", "*"]),
    }
    return Rows(rows[q.owners].columns | added)


def _sweeps(listing: Listing, screen: Screen | None) -> Rows:
    """A row for each sweep, with the largest change and the values of the first listed states."""
    model, trace = listing.solution.model, listing.solution.trace
    with np.errstate(invalid="ignore"):
        changes = [np.nanmax(abs(new - old), initial=0) for old, new in pairwise(trace)]
    columns: dict[str, Column] = {"sweep": np.arange(len(trace))}
    columns["largest change"] = Coded.of([None, *(float(f"{change:.3g}") for change in changes)])
    room = screen.width - 24 if screen else np.inf
    for state in listing.kept[1][: _TRACED if screen else None]:
        heading = f"V({model.layout.label(model.states[state])})"
        if (room := room - max(len(heading), 12) - 2) < 0:
            break
        columns[heading] = np.array([sweep[state] for sweep in trace])
    return Rows(columns)
