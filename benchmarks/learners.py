"""How well the learners do with no option but the method.

    python -m benchmarks.learners finite q-learning,sarsa 10 [SPEC ...]
    python -m benchmarks.learners control sarsa,q-learning 10 mountain_car cartpole

The arguments are the kind of check, the methods, the seeds (10, or 1..2) and the specs. `finite`
gives the share of the distance from the random policy to the optimum that each seed closes, by
default on every shipped spec whose learner sees the whole of a finite state; `!` marks a run that
says that it has not converged. `control` gives the mean return of 100 episodes as Gymnasium counts
it: without a discount, and within its time limit.
"""

import sys
import time
from pathlib import Path

import numpy as np

import mdpc
from mdpc.learning.settings import METHODS

SPECS = Path(__file__).parent.parent / "specs"
TIME_LIMITS = {"cartpole": 500, "acrobot": 500, "mountain_car_continuous": 999}


def finite(model: mdpc.Model, method: str, seed: int) -> str:
    run = mdpc.learn(model, method, seed=seed, checkpoints=1)
    warns = any("not converged" in warning.message for warning in run.warnings)
    return f"{share_closed(model, run.policy_value, run.optimal_value):.1f}" + "!" * warns


def share_closed(model: mdpc.Model, value: float, optimum: float) -> float:
    random = mdpc.evaluate(model, "random", summary=True).start_value
    return 100.0 if np.isclose(random, optimum) else 100 * (value - random) / (optimum - random)


def control(model: mdpc.Model, method: str, seed: int) -> str:
    run = mdpc.learn(model, method, seed=seed, score=False)
    plain = mdpc.load(SPECS / f"{model.name}.mdp", discount=1)
    played = mdpc.simulate(plain, run, 100, max_steps=TIME_LIMITS.get(model.name, 200))
    return f"{played.mean_return:.1f}"


def _seeds(text: str) -> range:
    first, _, last = text.partition("..")
    return range(int(first), int(last) + 1) if last else range(int(first))


def main(kind: str, methods: str, seeds: str, *names: str) -> None:
    check = {"finite": finite, "control": control}[kind]
    for path in [SPECS / f"{name}.mdp" for name in names] or sorted(SPECS.glob("*.mdp")):
        model = mdpc.load(path)
        if not names and (model.spec.is_real or model.spec.observation):
            continue
        for method in methods.split(","):
            if model.objective.kind == "average" and not METHODS[method].differential:
                continue
            began = time.process_time()
            figures = [check(model, method, seed) for seed in _seeds(seeds)]
            seconds = (time.process_time() - began) / len(figures)
            shown = " ".join(f"{figure:>6}" for figure in figures)
            print(f"{model.name:24}{method:20}{seconds:5.1f} s  {shown}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
