"""`sweep --sample`: probabilistic sensitivity analysis (Briggs, Claxton and Sculpher, 2006)."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mdpc import ir, limits, progress
from mdpc.analysis.reporting.columns import state_columns
from mdpc.analysis.reporting.result import Result
from mdpc.analysis.solving import solve
from mdpc.diagnostics import Diagnostic, SpecError, counted, error
from mdpc.experiments.executors import all_results
from mdpc.experiments.job import Job, Point, Row
from mdpc.language.spelling import shortened
from mdpc.matrices import FloatArray
from mdpc.model import Model
from mdpc.reports import Coded, Column, Report, Rows, table_lines
from mdpc.reports.table import short, shown, summary_lines

if TYPE_CHECKING:
    from mdpc.drawing.charts import Chart

_TAILS = (0.025, 0.975)
_CANDIDATES = 5  # of the optimal policies, so many of the commonest are tried in every sample
_ONE_WAY_SAMPLES = 200  # for a constant that is not one number

Run = Callable[[list[Point]], list[Row]]


def draw(model: Model, count: int, seed: int) -> dict[str, list[Any]]:
    """Values of the uncertain constants. The model's own simulator code draws them."""
    uncertain, rng, span = model.program.uncertain, np.random.default_rng(seed), model.spec.span
    values: dict[str, Any] = dict.fromkeys(each.variable.name for each in uncertain)
    if drawn := [each for each in uncertain if not each.dirichlet]:
        spec = ir.Spec(
            name=model.name,
            objective=ir.Objective(kind="average", span=span),
            variables=tuple(each.variable for each in drawn),
            actions=(ir.Action(name="none", span=span),),
            start=ir.Start(body=sum((each.body for each in drawn), ()), span=span),
            span=span,
        )
        sampler = model.after_pass(spec)
        simulator, states = (
            sampler.simulator(rng),
            np.empty((count, sampler.layout.words), np.int64),
        )
        for state in states:
            simulator.reset()
            state[:] = simulator.state
        for name, column in state_columns(sampler, states).items():
            values[name] = [row["x"] for row in Rows({"x": column})]
    for each in uncertain:
        if counts := each.dirichlet:
            shares, is_seen = np.zeros((count, len(counts))), np.array(counts) > 0
            shares[:, is_seen] = rng.dirichlet(np.array(counts)[is_seen], count)
            values[each.variable.name] = shares.tolist()
    return values


class Swing(NamedTuple):
    """A bar of the tornado plot. A constant that is not one number has no two ends."""

    constant: str
    low: float | None
    high: float | None
    value_at_low: float
    value_at_high: float


@dataclass(eq=False, repr=False)
class Sensitivity(Result):
    """`values[k, i]` is the start value of `policies[k]` in sample i."""

    name: str
    minimise: bool
    constants: dict[str, list[Any]]  # the draws
    rows: list[Row]
    policies: list[str]
    values: FloatArray
    optimal: FloatArray  # the best value in each sample
    shares: list[float]  # how often each policy is best
    is_fixed: bool  # whether the policies were given
    one_way: Callable[[], tuple[float, list[Swing]]]
    warnings: list[Diagnostic] = field(default_factory=list)
    inputs: tuple[Path, ...] = ()

    def column(self, heading: str) -> list[Any]:
        return [row[heading] for row in self.rows]

    @property
    def best_policy(self) -> str | None:
        """The one with the best mean value."""
        means = self.values.mean(axis=1) * (-1 if self.minimise else 1)
        return self.policies[int(means.argmax())] if self.policies else None

    @property
    def evpi(self) -> float | None:
        """The expected value of perfect information: the mean regret of `best_policy`."""
        if self.best_policy is None:
            return None
        own = self.values[self.policies.index(self.best_policy)]
        with np.errstate(invalid="ignore"):
            return float(np.where(own == self.optimal, 0, abs(self.optimal - own)).mean())

    @cached_property
    def tornado(self) -> tuple[float, list[Swing]]:
        """The value at the spec's own constants, and a swing for each, the widest first."""
        return self.one_way()

    def plot(self, theme: str = "light") -> "Chart":
        from mdpc.experiments.tornado import plot_tornado

        noun = "cost" if self.minimise else "value"
        label = f"optimal start {noun}"
        if self.is_fixed:
            label = f"start {noun} of " + " less that of ".join(map(shown, self.policies[1::-1]))
        figure = plot_tornado(self.name, label, *self.tornado, theme)
        figure.inputs = self.inputs
        return figure

    def report(self, summary: bool = False) -> Report:
        spread, policies = _spread(self.optimal), self._by_policy()
        fields = {"model": self.name, "samples": len(self.optimal), "start_value": spread}
        fields |= {"evpi": self.evpi, "best_policy": self.best_policy, "policies": policies}
        mean = f"{short(spread['mean'])} (standard error {short(spread['standard_error'], 2)})"
        facts = {
            "best value, mean": mean,
            "in 95% of samples": " to ".join(map(short, spread["interval"])),
        }
        if self.evpi is not None:
            worth = "at most " * bool(self.evpi and not self.is_fixed) + short(self.evpi, 3)
            facts["best on average"] = f"policy {self.best_policy}"
            facts["perfect information"] = f"worth {worth}"
        drawn = shortened(", ".join(self.constants), 200)
        heading = [f"{shown(self.name)}: {counted(len(self.optimal), 'sample')} of {drawn}"]
        rows = Rows({name: _column(self.column(name)) for name in self.rows[0]})
        return Report(
            fields,
            None if summary else rows,
            [*heading, *summary_lines(facts)],
            lambda screen: table_lines(_policy_table(policies), screen) if policies else (),
        )

    def _by_policy(self) -> list[dict[str, Any]]:
        names = [name for name in self.rows[0] if name.startswith(("totals.", "measures."))]
        found = []
        for policy, values, share in zip(self.policies, self.values, self.shares, strict=True):
            own = [row for row in self.rows if row["policy"] == policy]
            entry: dict[str, Any] = {"policy": policy, "best": share, **_spread(values)}
            if self.is_fixed:
                entry |= {
                    name: float(np.mean(np.array([row[name] for row in own], float)))
                    for name in names
                }
            else:
                entry |= {"start_action": own[0]["start_action"], "sample": own[0]["sample"]}
            found.append(entry)
        return found


def _column(cells: list[Any]) -> Column:
    if isinstance(cells[0], list):
        return [_column(list(part)) for part in zip(*cells, strict=True)]
    return np.array(cells) if all(type(cell) is float for cell in cells) else Coded.of(cells)


@np.errstate(invalid="ignore")
def _spread(values: FloatArray) -> dict[str, Any]:
    sd = float(values.std(ddof=1)) if np.isfinite(values).all() else 0.0
    interval = np.quantile(values, _TAILS, method="inverted_cdf").tolist()
    error = sd / len(values) ** 0.5
    return {"mean": float(values.mean()), "sd": sd, "standard_error": error, "interval": interval}


def _policy_table(policies: list[dict[str, Any]]) -> Rows:
    cells = {name: [each[name] for each in policies] for name in policies[0]}
    low, high = zip(*cells.pop("interval"), strict=True)
    first = {name: cells.pop(name) for name in ("policy", "best", "mean")}
    del cells["sd"], cells["standard_error"]
    return Rows(
        {
            name: Coded.of(
                [float(short(cell)) if isinstance(cell, float) else cell for cell in column]
            )
            for name, column in (first | {"2.5%": low, "97.5%": high} | cells).items()
        }
    )


def sample(
    model: Model,
    job: Job,
    policies: Sequence[str],
    count: int,
    seed: int,
    jobs: int | None,
    scheduler: str | None,
) -> Sensitivity:
    """Solves the model at each draw of its constants, or else evaluates these policies there."""
    if not model.program.uncertain:
        hint = "write `const p = 0.3 ~ beta(3, 7)`; a constant that an option sets is not drawn"
        raise error("the model has no uncertain constant to sample", hint=hint)
    numbers = sum(each.variable.length or 1 for each in model.program.uncertain)
    most = min(limits.SWEEP_POINTS // max(len(policies), 1), limits.SAMPLED_NUMBERS // numbers)
    if not 2 <= count <= most:
        raise error(f"the samples must be from 2 to the limit of {most:,}")
    job, constants = replace(job, is_sample=True), draw(model, count, seed)
    draws = [
        dict(zip(constants, values, strict=True))
        for values in zip(*constants.values(), strict=True)
    ]
    points: list[Point] = [
        [("const", name, value) for name, value in each.items()] for each in draws
    ]

    run = partial(_run, job, model, jobs=jobs, scheduler=scheduler)

    for_values = partial(_run, replace(job, amounts=(), measures=()), model, **run.keywords)
    warnings: list[Diagnostic]
    if policies:
        results = run(
            [[*point, ("policy", "policy", policy)] for point in points for policy in policies]
        )
        results = [{"policy": policies[i % len(policies)]} | row for i, row in enumerate(results)]
        values = np.array([row["start_value"] for row in results]).reshape(count, -1).T
        optimal = values.min(axis=0) if model.minimise else values.max(axis=0)
        is_best = np.isclose(values, optimal, rtol=1e-12, atol=0)
        names, shares, warnings = (
            list(policies),
            (is_best / is_best.sum(axis=0)).mean(axis=1).tolist(),
            [],
        )
    else:
        results = run(points)
        optimal = np.array([row["start_value"] for row in results])
        names, values, shares, warnings = _candidates(
            job, model, points, results, optimal, for_values
        )
    remarks = Counter(filter(None, (row.get("warning") for row in results)))
    warnings += [
        Diagnostic("warning", f"{text} ({counted(n, 'time')})")
        for text, n in remarks.most_common(3)
    ]
    columns = [
        name for name in ("policy", *job.columns) if name in results[0] and name != "warning"
    ]
    taken, each = {*columns, "sample"}, len(results) // count
    draws = [{f"const.{n}" if n in taken else n: v for n, v in drawn.items()} for drawn in draws]
    rows = [
        {"sample": i // each + 1, **draws[i // each], **{name: row.get(name) for name in columns}}
        for i, row in enumerate(results)
    ]

    one_way = partial(_one_way, model, constants, policies[:2], for_values)

    return Sensitivity(
        model.name, model.minimise, constants, rows, names, values, optimal, shares,
        bool(policies), one_way, warnings, model.inputs,
    )  # fmt: skip


def _run(
    job: Job, model: Model, points: list[Point], jobs: int | None, scheduler: str | None
) -> list[Row]:
    """A sample that fails ends the analysis, since leaving it out would bias every figure."""
    job, rows = replace(job, evaluates=points[0][-1][0] == "policy"), dict[int, Row]()
    with closing(all_results(job, model, list(enumerate(points)), jobs, scheduler)) as finished:
        for index, rows[index] in finished:
            if fault := rows[index].get("error"):
                drawn = (f"{n}={shown(v)}" for kind, n, v in points[index] if kind == "const")
                hint = "give each constant a distribution whose every value the model allows"
                raise error(f"at {', '.join(drawn)}: {fault}", hint=hint)
            progress.report("Sampling", len(rows), len(points))
    return [rows[index] for index in range(len(points))]


def _candidates(
    job: Job, model: Model, points: list[Point], results: list[Row], optimal: FloatArray, run: Run
) -> tuple[list[str], FloatArray, list[float], list[Diagnostic]]:
    """The commonest optimal policies, and their values in every sample. Numbers all of them."""
    counts = Counter(row["policy"] for row in results if "policy" in row).most_common()
    numbers = {digest: str(number) for number, (digest, _) in enumerate(counts, 1)}
    firsts: dict[str, Point] = {}
    for row, point in zip(results, points, strict=True):
        if "policy" in row:
            row["policy"] = numbers[row["policy"]]
            firsts.setdefault(row["policy"], point)
    names, values = list(numbers.values())[:_CANDIDATES], [optimal] * (len(counts) == 1)
    if model.objective.constraints or model.objective.temperature:
        names, values = [], []  # a digest does not tell randomised policies apart
    try:
        for name in names[len(values) :]:
            policy = solve(job.model_at(firsts[name]), **job.settings).as_policy()
            rows = run([[*point, ("policy", "policy", policy)] for point in points])
            values.append(np.array([row["start_value"] for row in rows]))
    except SpecError:
        names, values = [], []
    message = "the optimal policies are not compared, since none is a fixed table for all samples"
    warnings = [Diagnostic("warning", message, hint="name some, with --policy A,B")] * (not names)
    shares = [count / len(results) for _, count in counts[: len(names)]]
    return names, np.reshape(values, (len(names), len(results))), shares, warnings


def _one_way(
    model: Model, constants: dict[str, list[Any]], policies: Sequence[str], run: Run
) -> tuple[float, list[Swing]]:
    """Moves one constant at a time through the central 95% of its draws."""
    own = {each.name: each.value for each in model.spec.constants if each.name in constants}
    tried = {
        name: np.quantile(draws, _TAILS, method="inverted_cdf").tolist()
        if type(draws[0]) in (int, float)
        else draws[:_ONE_WAY_SAMPLES]
        for name, draws in constants.items()
    }
    settings = [own, *(own | {name: value} for name in tried for value in tried[name])]
    points: list[Point] = [[("const", *pair) for pair in each.items()] for each in settings]
    variants = [[[*p, ("policy", "policy", policy)] for p in points] for policy in policies] or [
        points
    ]
    values = np.array([[row["start_value"] for row in run(each)] for each in variants])
    base, *rest = (values[1] - values[0] if len(values) > 1 else values[0]).tolist()
    swings = []
    for name, ends in tried.items():
        found, rest = rest[: len(ends)], rest[len(ends) :]
        if type(ends[0]) not in (int, float):
            ends, found = [None, None], np.quantile(found, _TAILS, method="inverted_cdf").tolist()
        swings.append(Swing(name, ends[0], ends[1], found[0], found[1]))
    return base, sorted(swings, key=lambda swing: -abs(swing.value_at_high - swing.value_at_low))
