"""`simulate`: trajectories, and the mean return with its standard error."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from math import ceil, log, sqrt

import numpy as np

from mdpc import limits
from mdpc.analysis.given_policies import CalledPolicy
from mdpc.analysis.policies import Policy, PolicyLike
from mdpc.analysis.policy_io import as_policy
from mdpc.analysis.reporting.columns import state_columns
from mdpc.analysis.reporting.result import Result
from mdpc.analysis.reporting.solution import total_lines
from mdpc.diagnostics import Diagnostic, counted, error
from mdpc.ir.passes.amounts import paying, without_counts
from mdpc.ir.passes.races import clocked
from mdpc.learning import actors, lockstep, rollouts, streams
from mdpc.learning.rollouts import NEGLIGIBLE_WEIGHT, Rollout, Trajectories
from mdpc.learning.settings import checked, within
from mdpc.matrices import FloatArray, Int64Array
from mdpc.model import Model
from mdpc.reports import Coded, Report, Rows, number
from mdpc.reports.table import summary_lines

_FEW_EPISODES = 10  # up to this many, the trajectories are kept by default
_LONGEST_EPISODE = 100_000
_AVERAGED_STEPS = 10_000
_ROUGHLY_NORMAL = 30  # episodes


def simulate(
    model: Model,
    policy: PolicyLike = "random",
    episodes: int = 1000,
    *,
    max_steps: int | None = None,
    seed: int = 0,
    show: int | None = None,
) -> "Simulation":
    """Plays episodes under a policy, and keeps the trajectories of the first `show` of them."""
    episodes, seed = within("episodes", episodes, 1, limits.EPISODES), checked("seed", seed)
    show = episodes * (episodes <= _FEW_EPISODES) if show is None else show
    limit = None if max_steps is None else checked("max_steps", max_steps)
    show = within("show", show, 0, limits.EPISODES)
    return played(as_policy(model, policy), episodes, limit, seed, show)


def played(
    policy: Policy,
    episodes: int,
    max_steps: int | None,
    seed: int,
    show: int = 0,
    *,
    common: bool = False,
    start: Int64Array | None = None,
) -> "Simulation":
    """With `common`, each episode has a seed of its own, and so the same under every policy."""
    model, in_python = policy.model, isinstance(policy, CalledPolicy)
    seeds = np.random.default_rng(seed).integers(2**62, size=episodes * (common or in_python))
    rollout = Rollout(
        float(model.objective.as_written.discount),
        model.objective.kind == "average",
        _time_limit(model) if max_steps is None else max_steps,
        show,
        np.empty(episodes),
        np.zeros(rollouts.BEGUN + 1, np.int64),
        np.zeros(rollouts.RUNNING),
        seeds.view(np.float64),
        np.zeros(0, np.int64) if start is None else start,
        model.objective.is_timed,
    )
    written, simulated = model.program.written, model
    if written and rollout.timed:
        simulated = model.after_pass(without_counts(written, clocked))
    record, warnings = _play(simulated, policy, rollout, seed)
    steps, truncated = rollout.counts[[rollouts.STEPS, rollouts.TRUNCATED]].tolist()
    kept = record if rollout.shown else None
    named = () if common else model.amounts
    amounts = {name: _replayed(policy, name, rollout, seed) for name in named}
    outcome = rollout.returns, steps, truncated, kept, warnings + _cut_warnings(rollout)
    return Simulation(model, policy, seed, *outcome, rollout.max_steps, amounts)


def _play(
    model: Model, policy: Policy, rollout: Rollout, seed: int
) -> tuple[Trajectories, list[Diagnostic]]:
    if isinstance(policy, CalledPolicy):
        return _joined(lockstep.records(replace(policy, model=model), rollout)), []
    actor = actors.actor_for(policy)
    record = _joined(streams.records(model, policy, actor, rollout, seed))
    return record, actors.missing_action_warnings(policy, actors.missing_actions(actor))


def _replayed(policy: Policy, name: str, played: Rollout, seed: int) -> FloatArray:
    """A named amount in each episode: the same seed plays the same episodes, paying only that."""
    program = policy.model.program
    assert program.written
    model = policy.model.after_pass(paying(program.written, name, clocked))
    fresh = {
        part: np.zeros_like(getattr(played, part)) for part in ("returns", "counts", "running")
    }
    rollout = played._replace(shown=0, **fresh)
    _play(model, policy, rollout, seed)
    return rollout.returns


def _joined(batches: Iterator[Trajectories]) -> Trajectories:
    kept, size = [], 0
    for batch in batches:
        kept.append(batch)
        size += sum(column.size for column in batch)
        if size > limits.TRAJECTORY_NUMBERS:
            most = f"{limits.TRAJECTORY_NUMBERS:,} numbers"
            hint = "lower --show, --episodes or --max-steps"
            raise error(f"the trajectories are past the limit of {most}", hint=hint)
    record = Trajectories._make(map(np.concatenate, zip(*kept, strict=True)))
    order = np.argsort(record.episode, kind="stable")
    return Trajectories._make(column[order] for column in record)


def _time_limit(model: Model) -> int:
    criterion = model.objective
    if criterion.horizon is not None:
        return criterion.horizon
    if criterion.kind == "average":
        return _AVERAGED_STEPS
    if 0 < criterion.discount < 1:
        return min(ceil(log(NEGLIGIBLE_WEIGHT) / log(criterion.discount)), _LONGEST_EPISODE)
    return _LONGEST_EPISODE if criterion.discount else 1


def _cut_warnings(rollout: Rollout) -> list[Diagnostic]:
    cut = int(rollout.counts[rollouts.TRUNCATED])
    is_negligible = not rollout.timed and rollout.discount**rollout.max_steps <= NEGLIGIBLE_WEIGHT
    if not cut or rollout.average or is_negligible:
        return []
    message = (
        f"the mean return leaves out the rest of {counted(cut, 'episode')} "
        f"cut short after {counted(rollout.max_steps, 'step')}"
    )
    return [Diagnostic("warning", message)]


@dataclass(eq=False, repr=False)
class Simulation(Result):
    """A return is the discounted sum of rewards or costs, or under `average` the mean per step."""

    model: Model
    policy: Policy
    seed: int
    returns: FloatArray
    steps: int
    truncated: int
    record: Trajectories | None
    warnings: list[Diagnostic]
    max_steps: int
    amounts: dict[str, FloatArray] = field(default_factory=dict)  # each name's, in each episode

    @property
    def totals(self) -> dict[str, float]:
        return {name: _mean(each) for name, each in self.amounts.items()}

    @property
    def total_standard_errors(self) -> dict[str, float | None]:
        return {name: _standard_error(each) for name, each in self.amounts.items()}

    @property
    def episodes(self) -> int:
        return len(self.returns)

    @property
    def mean_return(self) -> float:
        return _mean(self.returns)

    @property
    def standard_error(self) -> float | None:
        return _standard_error(self.returns)

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95% confidence interval of the mean, by the normal approximation."""
        if self.episodes < _ROUGHLY_NORMAL:
            return None
        reach = 1.96 * (self.standard_error or 0)
        return self.mean_return - reach, self.mean_return + reach

    def rows(self) -> Rows | None:
        """The trajectories that were kept. Iterate to get dicts."""
        if (record := self.record) is None:
            return None
        return Rows(
            {
                "episode": record.episode,
                "step": record.step,
                **({"time": record.time} if self.model.objective.is_timed else {}),
                "state": state_columns(self.model, record.key[:, : self.model.layout.words]),
                "action": self._actions(record),
                self.model.objective.payment: record.reward + 0.0,
                "end": Coded(record.ending, rollouts.ENDINGS),
            }
        )

    def _actions(self, record: Trajectories) -> Coded:
        actions = self.model.actions
        if not record.arguments.size:
            return Coded(record.action, actions)
        taken = zip(record.action.tolist(), record.arguments.tolist(), strict=True)
        return Coded.of([None if n < 0 else actions.label(n, reals) for n, reals in taken])

    def report(self) -> Report:
        names: tuple[str, ...] = (
            "seed",
            "episodes",
            "steps",
            "mean_return",
            "standard_error",
            "truncated",
        )
        fields = {"model": self.model.name, "policy": self.policy.name}
        fields |= {name: getattr(self, name) for name in names}
        facts = {name: fields[name] for name in ("model", "policy", "seed")}
        limit = counted(self.max_steps, "step")
        cut = f" ({self.truncated:,} cut at the limit of {limit})" if self.truncated else ""
        facts["episodes"] = f"{self.episodes:,}{cut}"
        facts |= {"steps": f"{self.steps:,}", "mean return": self._estimate()}
        low, high = self.interval or (None, None)
        fields |= {"interval_low": low, "interval_high": high}  # type: ignore[dict-item]
        names = ("totals", "total_standard_errors") * bool(self.amounts)
        fields |= {name: getattr(self, name) for name in names}
        totals = {name: _mean_and_error(each) for name, each in self.amounts.items()}
        return Report(fields, self.rows(), summary_lines(facts) + total_lines(self.model, totals))

    def _estimate(self) -> str:
        spread = self.standard_error or 0.0
        text = _mean_and_error(self.returns)
        if spread and self.interval:
            low, high = (number(end, spread / 100) for end in self.interval)
            text += f", 95% interval {low} to {high}"
        return text


@np.errstate(all="ignore")  # returns that overflow have an infinite mean, and no error
def _mean(samples: FloatArray) -> float:
    return float(samples.mean())


@np.errstate(all="ignore")
def _standard_error(samples: FloatArray) -> float | None:
    spread = float(samples.std(ddof=1)) if len(samples) > 1 else np.nan
    return spread / sqrt(len(samples)) if np.isfinite(spread) else None


def _mean_and_error(samples: FloatArray) -> str:
    spread = _standard_error(samples) or 0.0
    mean = number(_mean(samples), spread / 100)
    return f"{mean} ± {number(spread, spread / 100)} (standard error)" if spread else mean
