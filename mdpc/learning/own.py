"""A learner of one's own: a generator that plays an environment and yields its policy."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np

from mdpc.analysis.given_policies import buildable, from_learner, is_distribution, table_rows
from mdpc.analysis.policies import Policy
from mdpc.analysis.policy_io import as_policy, from_numbers
from mdpc.diagnostics import error
from mdpc.learning.counting import Counting, EpisodeLog
from mdpc.learning.monitor import Counters, Monitor
from mdpc.learning.settings import Settings
from mdpc.learning.state_table import Estimator, Learned, StateTable, chosen_by, weights_of
from mdpc.model import Model

_IDLE_YIELDS = 100_000  # in a row, with no step between them


class _Finished(BaseException):
    """Stops the learner in mid-episode. It passes the learner's own `except Exception`."""


class _Watched(Counting):
    """Lets `learner` measure and stop the run before each step and each episode."""

    learner: "OwnLearner"

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        self.learner.measure()
        return super().reset(**options)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.learner.measure()
        return super().step(action)


class OwnLearner:
    def __init__(self, model: Model, settings: Settings, seed: int) -> None:
        self.model, self.settings, self.seed = model, settings, seed
        self.log = EpisodeLog(settings)
        self.latest: Any = None

    def train(self, monitor: Monitor) -> None:
        self.monitor, name = monitor, self.settings.name
        env = _Watched(self.model.env(max_steps=self.settings.max_steps), self.log)
        env.learner = self
        env.env.reset(seed=self.seed)
        env.action_space.seed(self.seed)
        policies = self.settings.method(env, **self._keywords())
        if not isinstance(policies, Iterator):
            raise error(f"{name} must yield its policy", hint="write `yield q` after each episode")
        idle = steps = 0
        with suppress(_Finished):
            for self.latest in policies:
                self.measure()
                idle, steps = (idle + 1) * (steps == self.log.steps), self.log.steps
                if idle > _IDLE_YIELDS:
                    raise error(f"{name} goes on yielding without taking a step")
            if self.latest is None:
                raise error(f"{name} returned without yielding a policy")
            while monitor.next_checkpoint() is not None:  # it has stopped by itself
                monitor.at_checkpoint(self)

    def _keywords(self) -> dict[str, Any]:
        """Its own settings, and those of the run that it has parameters for."""
        settings, names = self.settings, signature(self.settings.method).parameters
        run = {"steps": settings.steps, "episodes": settings.episodes, "seed": self.seed}
        run = {name: value for name, value in run.items() if name in names and value is not None}
        return run | dict(settings.own)

    def measure(self) -> None:
        """A checkpoint that is due before the first policy has come waits for it."""
        done, settings = self.log.done, self.settings
        if self.latest is None:
            if done > settings.length + (1 if settings.episodes else settings.max_steps or 0):
                hint = "write `yield q` after each episode, and end an episode when it is truncated"
                raise error(f"{settings.name} yielded no policy in the whole run", hint=hint)
            return
        while (due := self.monitor.next_checkpoint()) is not None and done >= due:
            self.monitor.at_checkpoint(self)
        self.monitor.report_progress(done)
        if due is None:
            raise _Finished

    def counters(self) -> Counters:
        return self.log.counters()

    def estimator(self) -> Estimator:
        if not isinstance(self.latest, np.ndarray | list):
            return _Yielded(as_policy(self.model, self.latest), None)
        table = np.array(self.latest)  # a copy, since the learner goes on with its own
        return _Yielded(from_numbers(self.model, table, from_learner), table)


@dataclass(frozen=True, eq=False)
class _Yielded:
    policy: Policy
    table: np.ndarray | None

    def as_policy(self) -> Policy:
        return self.policy

    def visited(self) -> None:
        return None

    def estimates(self, points: StateTable) -> Learned:
        """Only a Q-table has values."""
        model, table = self.policy.model, self.table
        values, q = np.full(len(points.states), np.nan), None
        if not buildable(model):
            chosen, arguments = chosen_by(self.policy, points)
            return Learned(values, chosen, None, None, source=self, arguments=arguments)
        if table is not None and table.dtype.kind == "f" and not is_distribution(table):
            table, sign = table.reshape(-1, table.shape[-1]), -1 if model.minimise else 1
            q = table[table_rows(model, len(table), points.keys)[points.owner], points.actions]
            values = np.where(np.diff(points.first_row), sign * points.highest(q), points.worth)
            q = sign * q
        weights = weights_of(self.policy)
        draws = bool(((weights > 0) & (weights < 1)).any())
        return Learned(values, points.greedy(weights), q, None, None, weights, self, draws=draws)
