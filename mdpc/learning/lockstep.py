"""Plays many episodes side by side, so that a policy in Python decides for all of them at once."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mdpc import progress
from mdpc.analysis.given_policies import CalledPolicy
from mdpc.analysis.policies import Actor
from mdpc.codegen.abi import FAULT
from mdpc.learning.rollouts import BEGUN, EPISODES, RECORDED, Rollout, Trajectories, advance, begin
from mdpc.model.simulator import Core, Simulator, options, place

_TOGETHER = 250


def records(policy: CalledPolicy, rollout: Rollout) -> Iterator[Trajectories]:
    """Fills `rollout` in, and yields the rows of the episodes that are shown, step by step."""
    count = len(rollout.returns)
    simulators = [policy.model.simulator(0) for _ in range(min(count, _TOGETHER))]
    yield Trajectories.of(0, simulators[0].core)
    for first in range(0, count, _TOGETHER):
        numbers = range(first, count)
        playing = [_Episode(each, rollout, i) for each, i in zip(simulators, numbers, strict=False)]
        while playing:
            progress.report("simulating", first, count)
            _decide(policy, playing)
            yield from (row for episode in playing if (row := episode.advance()))
            playing = [episode for episode in playing if episode.own.counts[BEGUN]]


class _Episode:
    def __init__(self, simulator: Simulator, rollout: Rollout, number: int) -> None:
        self.simulator, self.core, self.number = simulator, simulator.core, number
        self.totals, self.action, one = rollout.counts, -1, slice(number, number + 1)
        self.own = rollout._replace(
            shown=int(number < rollout.shown),
            returns=rollout.returns[one],
            seeds=rollout.seeds[one],
            counts=np.zeros_like(rollout.counts),
            running=np.zeros_like(rollout.running),
        )
        self._row = Trajectories.of(1, self.core)
        self.checked(begin(self.core, self.own))

    def advance(self) -> Trajectories | None:
        counts = self.own.counts
        counts[RECORDED] = 0
        self.checked(
            advance(self.core, Actor(_decided, self.action), self.own, self._row, 1, False)
        )
        if counts[EPISODES]:
            self.totals[:] += counts
        if not self.own.shown:
            return None
        self._row.episode[0] = self.number
        return Trajectories._make(column.copy() for column in self._row)

    def checked(self, status: int) -> int:
        if status == FAULT:
            raise self.simulator.fault()
        return status


def _decide(policy: CalledPolicy, playing: list[_Episode]) -> None:
    masks = np.zeros((len(playing), len(policy.model.actions)), bool)
    for episode, mask in zip(playing, masks, strict=True):
        mask[episode.core.actions[: episode.checked(options(episode.core))]] = True
    acts: Any = masks.any(axis=1)
    if acting := [episode for episode, does in zip(playing, acts, strict=True) if does]:
        actions, shares = policy.decide(np.array([each.core.key for each in acting]), masks[acts])
        for episode, action, own in zip(acting, actions.tolist(), shares, strict=True):
            episode.action, episode.core.arguments[:] = action, own


def _decided(core: Core, action: Any, count: int) -> int:
    return FAULT if place(core, action) == FAULT else action
