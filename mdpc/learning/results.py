"""The results of `learn` and `compare`, and their reports."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mdpc.analysis.policies import Policy
from mdpc.analysis.reporting.columns import natural_order, state_columns
from mdpc.analysis.reporting.result import Result
from mdpc.diagnostics import Diagnostic, counted
from mdpc.files import inputs_of
from mdpc.learning.monitor import Trial
from mdpc.learning.settings import NAMES, Schedule, Settings, option_name
from mdpc.learning.state_table import Learned, StateTable, table_of_keys
from mdpc.learning.tabular.update_log import Update
from mdpc.matrices import FloatArray, Int64Array
from mdpc.model import Model
from mdpc.reports import Bounded, Coded, Column, Ragged, Report, Rows, number
from mdpc.reports.table import summary_lines

_SHARED = ("optimal_value", "solved_value", "seed", "runs")

_TOLD_ELSEWHERE = {"method", "steps", "episodes", "seed", "runs", "checkpoints", "curve"}
_TOLD_ELSEWHERE |= {"snapshots", "show_updates", "exploration"}
_CONVERGED = 0.95  # of the distance from the random policy's value to the optimum


class Curve(NamedTuple):
    """For each checkpoint, the means over the seeds and the measure's standard deviation."""

    steps: FloatArray
    episodes: FloatArray
    mean: FloatArray
    spread: FloatArray


def mean_and_spread(by_seed: Any) -> tuple[Any, Any]:
    """The mean and the standard deviation over the first axis, leaving out NaN."""
    figures = np.asarray(by_seed, float)
    known = ~np.isnan(figures)
    count = known.sum(axis=0)
    with np.errstate(all="ignore"):  # values may be infinite, and one figure has no spread
        mean = np.sum(figures, axis=0, where=known) / count
        squares = np.sum((figures - mean) ** 2, axis=0, where=known)
        squares *= squares > count * (1e-14 * mean) ** 2  # equal up to rounding
        return mean, np.sqrt(squares / np.maximum(count - 1, 0))


def quantile(by_seed: Any, share: Any) -> Any:
    """Over the first axis. It is one of the figures, since they may be infinite."""
    return np.quantile(by_seed, share, axis=0, method="nearest")


@dataclass(eq=False, repr=False)
class Run(Result):
    """Scores are means over the seeds; counts, tables and the policy are the first seed's.

    Arrays follow `points`. Without a horizon, those of a scored run are `model.states`, and their
    rows those of `model.matrices()`. An unscored run has the states that it visited.
    """

    model: Model
    settings: Settings  # with the defaults filled in
    trials: list[Trial]  # one for each seed
    scored: bool
    optimal_value: float | None
    warnings: list[Diagnostic]
    solved_returns: FloatArray | None = None  # on a real model, in the episodes that score it
    updates: list[Update] = field(default_factory=list)  # the first, if they were asked for

    def __post_init__(self) -> None:
        first, settings = self.trials[0], self.settings
        assert first.result
        self.points, self.learned = first.result
        self.method, self.seed = settings.name, settings.seed
        self.predicts = settings.family == "prediction"
        self.steps = first.counters.steps
        self.episodes = first.counters.episodes  # that ended or were truncated
        self.values = self.learned.values
        self.q = self.learned.q  # for each row, if the method learns action values
        self.policy = self.learned.policy  # each state's greedy action in `model.actions`, or -1
        self.probabilities = self.learned.probabilities  # for each row: π(a|s) while exploring
        self.snapshots = first.snapshots
        if settings.family != "own" and not (np.abs(self.values) < 1e100).all():
            warning = Diagnostic("warning", "the estimates diverged", hint="lower --alpha")
            self.warnings.append(warning)

    @property
    def inputs(self) -> tuple[Path, ...]:
        return inputs_of(self.model, self.settings.policy, self.settings.behaviour)

    @property
    def policy_value(self) -> float | None:
        """The start value of the greedy policy: exact, or on a real model simulated."""
        return None if self.predicts else self.figure("score")[0]

    @property
    def median_value(self) -> float | None:
        """The median of `policy_value` over the seeds."""
        scores = [trial.score for trial in self.trials if not np.isnan(trial.score)]
        return float(quantile(scores, 0.5)) if scores and not self.predicts else None

    @property
    def looping_share(self) -> float:
        """The share of the seeds whose greedy policy may never end, and so loses without bound."""
        worst = np.inf if self.model.minimise else -np.inf
        return float(np.mean([trial.score == worst for trial in self.trials]))

    @property
    def exploring_value(self) -> float | None:
        """The exact start value of the policy that acts, if that still explores at the end."""
        return self.figure("exploring")[0]

    @property
    def interval(self) -> tuple[float, float] | None:
        """On a real model, the 95% confidence interval that simulation leaves `policy_value`."""
        return None if self._returns is None else _interval(self._returns)

    @property
    def gap_interval(self) -> tuple[float, float] | None:
        """The same for how much worse than the solved policy it is, in the same episodes."""
        if self._returns is None or self.solved_returns is None:
            return None
        return _interval((self.solved_returns - self._returns) * (-1 if self.model.minimise else 1))

    @cached_property
    def _returns(self) -> FloatArray | None:
        returns = [trial.returns for trial in self.trials if trial.returns is not None]
        return np.mean(returns, axis=0) if returns else None

    def convergence_warnings(self, random_value: Callable[[], float]) -> list[Diagnostic]:
        """Says so if a seed's policy is still far from the optimum."""
        if (best := self.optimal_value) is None:
            return []
        scores = [trial.score for trial in self.trials]
        with np.errstate(all="ignore"):
            gaps = (best - np.array(scores)) * (-1 if self.model.minimise else 1)
            if not (gaps > 1e-6 * max(abs(best), 1e-3)).any():
                return []
            whole = abs(best - random_value())  # the random policy may lose without bound
            closed = 1 - gaps / (whole if np.isfinite(whole) else abs(best))
        if not (short := int((closed < _CONVERGED).sum())):
            return []
        aim = "the optimum" if self._returns is None else "the solved policy"
        share = f"{np.floor(100 * closed[0]):.0f}%" if closed[0] > 0 else "none"
        what = f"its policy closes {share}"
        if len(self.trials) > 1:
            what = f"{short:,} of {len(self.trials):,} runs close under {_CONVERGED:.0%}"
        verdict = "has not converged" + ", or sees too little" * bool(self.model.spec.observation)
        message = f"{self.method} {verdict}: {what} of the distance from random to {aim}"
        hint = "try more --steps, another --alpha or more exploration"
        if self.model.spec.observation:
            hint = f"{aim} sees the whole state, and may be out of reach"
        return [Diagnostic("warning", message, hint=hint)]

    def estimates_at(self, keys: Int64Array) -> tuple[StateTable, Learned]:
        """The estimates in any packed states of a model that was not built."""
        assert self.learned.source
        points = table_of_keys(self.model, keys)
        return points, self.learned.source.estimates(points)

    @property
    def rms_error(self) -> float | None:
        """A prediction's RMS error over the non-terminal states that its policy can reach."""
        return self.figure("score")[0] if self.predicts else None

    @property
    def regret(self) -> float | None:
        """On a bandit, the expected reward that was lost by not always taking the best action."""
        return self.figure("regret")[0]

    @property
    def spread(self) -> float | None:
        """The standard deviation of the score over the seeds."""
        return self.figure("score")[1]

    @cached_property
    def curve(self) -> Curve:
        means, spreads = mean_and_spread([trial.checkpoints for trial in self.trials])
        return Curve(means[:, 0], means[:, 1], means[:, 2], spreads[:, 2])

    def figure(self, name: str) -> list[float | None]:
        """The mean and the spread over the seeds of `score`, `exploring` or `regret`."""
        pair = mean_and_spread([getattr(trial, name) for trial in self.trials])
        return [None if np.isnan(figure) else float(figure) for figure in pair]

    def used(self) -> dict[str, Any]:
        """The settings as keywords that repeat this run."""
        values = {name: getattr(self.settings, name) for name in NAMES} | dict(self.settings.own)
        values |= {k: values[k].name for k in ("policy", "behaviour") if getattr(self.settings, k)}
        values |= {"method": self.method, "snapshots": self.settings.snapshots or None}
        given = {name: value for name, value in values.items() if value is not None}
        return {k: str(v) if isinstance(v, Schedule) else v for k, v in given.items()}

    def as_policy(self) -> Policy:
        if self.learned.policy is None:
            return self.settings.policy
        if self.learned.source:
            return self.learned.source.as_policy()
        if self.learned.draws and self.learned.probabilities is not None:
            return self.points.drawing(self.model, self.learned.probabilities)
        return self.points.listed(self.model, self.learned.policy)

    def rows(self, where: str | None = None, *, q: bool = False) -> Rows:
        """A row for each state and step that satisfies `where`. Iterate to get dicts."""
        return self._rows_of(self.listed_states(where), q)

    def listed_states(self, where: str | None) -> np.ndarray:
        """The states that satisfy `where`, sorted by step and then by their variables."""
        model, points = self.model, self.points
        steps = np.zeros(len(points.states), int) if points.steps is None else points.steps
        order = natural_order(model, points.states)
        order = order[np.argsort(steps[order], kind="stable")]
        if where is None or not len(order):
            return order
        condition = model.program.condition(where, "--where")
        stages = np.split(order, np.flatnonzero(np.diff(steps[order])) + 1)
        holds = (model.evaluate(condition, points.states[at], int(steps[at[0]])) for at in stages)
        return order[np.concatenate(list(holds)) != 0]

    def _rows_of(self, kept: np.ndarray, q: bool) -> Rows:
        model, points, learned = self.model, self.points, self.learned
        columns: dict[str, Column] = {"state": state_columns(model, points.states[kept])}
        if points.steps is not None:
            columns["step"] = points.steps[kept]
        gain, values = learned.gain, learned.values[kept]
        if self.settings.family != "own" or learned.q is not None:
            columns["value"] = values if gain is None else np.full(len(kept), gain)
        if learned.policy is not None and learned.arguments is not None:
            taken = zip(
                learned.policy[kept].tolist(), learned.arguments[kept].tolist(), strict=True
            )
            columns["action"] = Coded.of([model.actions.label(*each) for each in taken])
        elif learned.policy is not None:
            columns["action"] = Coded(learned.policy[kept].astype(int), model.actions)
        if gain is not None:
            columns["bias"] = values
        if q and learned.q is not None:
            names = Coded(points.actions, model.actions)
            columns["q"] = Ragged(points.first_row, names, Bounded(learned.q, 0.0))[kept]
        if q and learned.q is None and learned.probabilities is not None:
            names = Coded(points.actions, model.actions)
            shares = Bounded(learned.probabilities, 0.0)
            columns["probabilities"] = Ragged(points.first_row, names, shares)[kept]
        return Rows(columns)

    def report(self, where: str | None = None, *, q: bool = False, summary: bool = False) -> Report:
        fields: dict[str, Any] = {"model": self.model.name, "criterion": self.model.objective.kind}
        fields |= _known(_figures(self, self.looping_share > 0))
        fields |= _details(self) | {"diagnostics": [warning.to_json() for warning in self.warnings]}
        rows = self._rows_of(np.zeros(0, int) if summary else self.listed_states(where), q)
        heading = list(summary_lines(_facts(self)))
        if self.updates:
            fields["updates"] = [update._asdict() for update in self.updates]
            heading += ["", *(f"step {n}: {what} = {how}" for n, what, how in self.updates)]
        return Report(fields, rows, heading)


@dataclass(eq=False, repr=False)
class Comparison(Result):
    runs: list[Run]
    varied: list[str]  # the settings that were given several values

    @property
    def inputs(self) -> tuple[Path, ...]:
        return self.runs[0].inputs

    @property
    def warnings(self) -> list[Diagnostic]:
        return list({str(w): w for run in self.runs for w in run.warnings}.values())

    def report(self) -> Report:
        first, loops = self.runs[0], any(run.looping_share for run in self.runs)
        figures = [_known(_figures(run, loops)) for run in self.runs]
        shared = {k: figures[0][k] for k in _SHARED if k in figures[0] and k not in self.varied}
        records = [
            self.distinction(run) | {k: v for k, v in own.items() if k not in shared}
            for run, own in zip(self.runs, figures, strict=True)
        ]
        order = dict.fromkeys([*map(option_name, self.varied), *_figures(first, loops)])
        names = [name for name in order if any(name in record for record in records)]
        rows = Rows({name: _column([record.get(name) for record in records]) for name in names})
        facts = {"model": first.model.name, **shared}
        results = [own | _details(run) for run, own in zip(self.runs, figures, strict=True)]
        return Report(facts | {"results": results}, rows, summary_lines(facts))

    def distinction(self, run: Run) -> dict[str, Any]:
        """The settings that tell a run from the others."""
        used = run.used()
        return {option_name(name): used[name] for name in self.varied if name in used}


def _column(values: list[Any]) -> Any:
    if all(isinstance(value, float | None) for value in values):
        return np.array(values, float)
    return Coded.of(values)


def _score_name(run: Run) -> str:
    return "rms_error" if run.predicts else "policy_value"


def _optimum_name(run: Run) -> str:
    """The solved policy of a real model is only near the optimum."""
    return "solved_value" if run.model.spec.is_real else "optimal_value"


def _interval(returns: FloatArray) -> tuple[float, float]:
    reach = 1.96 * returns.std(ddof=1) / np.sqrt(len(returns))
    return float(returns.mean() - reach), float(returns.mean() + reach)


def _figures(run: Run, loops: bool) -> dict[str, Any]:
    """The run's counts and scores, with None for those that it does not have."""
    figures = {name: getattr(run, name) for name in ("method", "seed", "steps", "episodes")}
    figures |= {"runs": len(run.trials), _optimum_name(run): run.optimal_value}
    for name, figure in ((_score_name(run), "score"), ("regret", "regret")):
        figures[name], figures[f"{name}_std"] = run.figure(figure)
    if len(run.trials) > 1 and loops:
        figures |= {"median_value": run.median_value, "looping_share": run.looping_share}
    figures["exploring_value"] = run.exploring_value
    for name, ends in (("interval", run.interval), ("gap", run.gap_interval)):
        figures[f"{name}_low"], figures[f"{name}_high"] = ends or (None, None)
    figures["learned_gain"] = run.learned.gain
    return figures


def _known(figures: dict[str, Any]) -> dict[str, Any]:
    return {name: figure for name, figure in figures.items() if figure is not None}


def _details(run: Run) -> dict[str, Any]:
    measure = _score_name(run) if run.settings.curve == "score" else run.settings.curve
    names = "steps", "episodes", measure, f"{measure}_std"
    checkpoints = [dict(zip(names, point, strict=True)) for point in zip(*run.curve, strict=True)]
    seeds = [
        {"seed": trial.seed, "steps": trial.counters.steps, "episodes": trial.counters.episodes}
        | ({_score_name(run): trial.score} if run.scored else {})
        for trial in run.trials
    ]
    measured = not np.isnan(run.curve.mean).all()
    return {"settings": run.used(), "seeds": seeds, "checkpoints": checkpoints * measured}


def _facts(run: Run) -> dict[str, Any]:
    last = run.trials[-1].seed
    seeds = f"seed {last}" if last == run.seed else f"seed {run.seed}, of {run.seed} to {last}"
    facts = {
        "model": run.model.name,
        "method": run.settings.description,
        **dict(_settings_in_words(run)),
        "experience": f"{counted(run.steps, 'step')}, {counted(run.episodes, 'episode')} ({seeds})",
        "RMS error" if run.predicts else "policy value": _with_spread(*run.figure("score")),
        "median": _median(run),
        "while exploring": _with_spread(*run.figure("exploring")),
        _optimum_name(run).replace("_", " "): run.optimal_value,
        "regret": _with_spread(*run.figure("regret")),
        "learned gain": run.learned.gain,
    }
    if run.interval and run.trials[0].returns is not None:
        simulated = f"{len(run.trials[0].returns)} simulated episodes"
        facts["policy value"] = f"{_estimate(*run.interval)}, from {simulated}"
        if run.gap_interval and run.solved_returns is not None:
            facts["solved value"] = (
                f"{_estimate(*_interval(run.solved_returns))}, with the same seeds"
            )
            facts["gap"] = _estimate(*run.gap_interval)
    if not run.scored:
        met = f"; {counted(len(run.points.states), 'state')} met"
        facts["score"] = "left out" + met * (not run.model.spec.is_real)
    return _known(facts)


def _settings_in_words(run: Run) -> Iterator[tuple[str, Any]]:
    """Each setting under its option's name, indented to stand below the method."""
    for name, value in run.used().items():
        if isinstance(rate := getattr(run.settings, name, None), Schedule):
            value = rate.in_words(
                "an estimate's updates" if name == "alpha" else "a state's visits"
            )
        if name not in _TOLD_ELSEWHERE:
            yield f"  {option_name(name)}", f"{value:,}" if type(value) is int else value


def _median(run: Run) -> str | None:
    if len(run.trials) < 2 or not run.looping_share or run.median_value is None:
        return None
    return f"{number(run.median_value)} ({run.looping_share:.0%} of the greedy policies may loop)"


def _estimate(low: float, high: float) -> str:
    middle, *ends = (number(each, (high - low) / 200) for each in ((low + high) / 2, low, high))
    return f"{middle} (95% interval {' to '.join(ends)})"


def _with_spread(mean: float | None, spread: float | None) -> str | None:
    if mean is None or spread is None:
        return None if mean is None else number(mean)
    return f"{number(mean)} ± {number(spread)} (mean and standard deviation over the seeds)"
