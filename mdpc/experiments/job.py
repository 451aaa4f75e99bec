"""The work at one point of a sweep. A job holds the spec itself, so a worker reads no file."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from functools import partial
from hashlib import sha256
from math import inf
from typing import Any

import numpy as np

import mdpc
from mdpc import ir, progress
from mdpc.analysis.measures import measure
from mdpc.analysis.reporting.columns import natural_order
from mdpc.analysis.solution import Solution, settings_of, solve_finite
from mdpc.diagnostics import Diagnostic, Source, SpecError
from mdpc.experiments.axes import Kind
from mdpc.language import Overrides, Program, analyse
from mdpc.language.overrides import NO_HORIZON
from mdpc.model import Model, memory
from mdpc.model.selection import Operator
from mdpc.reports import Coded

Row = dict[str, Any]
Point = list[tuple[Kind, str, Any]]

# The columns of a result, and their types.
SOLVED = {
    "start_value": float,
    "error_bound": float,
    "states": int,
    "start_action": str,
    "policy": str,
}
APPROXIMATED = {"start_value": float, "error_estimate": float, "states": int, "start_action": str}
LEARNED = {
    "policy_value": float,
    "optimal_value": float,
    "rms_error": float,
    "steps_taken": int,
    "episodes_taken": int,
}
REMARKS = {"warning": str, "error": str}
_ESTIMATE = Diagnostic("warning", "the model is an estimate; `mdpc solve` gives an interval")


@dataclass(frozen=True)
class Job:
    spec: Source | ir.Spec  # the text, unless the model came without one
    overrides: Overrides
    max_states: int | None
    learns: bool
    settings: Mapping[str, Any]  # of `solve`, or of `learn`
    amounts: tuple[str, ...] = ()
    is_real: bool = False
    evaluates: bool = False  # whether each point names a policy
    measures: tuple[str, ...] = ()
    is_sample: bool = False  # whether the first fault ends the work
    operator: Operator = "auto"
    _latest: list[Model] = field(default_factory=list, init=False)  # the next point may reuse it

    @property
    def columns(self) -> dict[str, type]:
        totals = {f"totals.{name}": float for name in self.amounts}
        solved = APPROXIMATED if self.is_real else SOLVED
        if self.evaluates:
            solved = dict(list(solved.items())[: 2 if self.is_real else 3])
        totals |= {f"measures.{text}": float for text in self.measures}
        return (LEARNED if self.learns else solved | totals) | REMARKS

    def fingerprint(self, varied: list[tuple[Kind, str]]) -> str:
        """A digest that two sweeps share only if they give the same row at any common point."""
        spec = (
            self.spec.text if isinstance(self.spec, Source) else ir.to_json(self.spec, spans=False)
        )
        parts = [spec, asdict(self.overrides), self.learns, self.settings, varied, *self.measures]
        return _digest("s", json.dumps(parts, default=_plain).encode())

    def run(self, point: Point, share: float = inf) -> Row:
        """A fault is the row's `error`. Needing over `share` bytes raises ShareExceeded."""
        given = {name: value for kind, name, value in point if kind == "learn"}
        try:
            with progress.listening(None), memory.limited_to(share):
                model = self.model_at(point)
                if self.evaluates:
                    policy = next(value for kind, _, value in point if kind == "policy")
                    return _evaluated(model, policy, self)
                solved = _approximated if self.is_real else partial(_solved, measures=self.measures)
                return (_learned if self.learns else solved)(model, {**self.settings, **given})
        except SpecError as fault:
            first = fault.diagnostics[0]
            return {"error": _one_line(f"{first.span}: " * bool(first.span) + first.message)}
        except memory.ShareExceeded:
            raise
        except MemoryError:
            return {"error": "out of memory"}
        except Exception as fault:  # a bug at one point must not lose the other points
            return {"error": _one_line(f"internal error: {fault!r}")[:500]}

    def model_at(self, point: Point) -> Model:
        overrides = self.overrides
        for kind, name, value in point:
            if kind in ("const", "criterion"):
                overrides = _override(overrides, kind, name, value)
        if isinstance(self.spec, Source):
            program = analyse(self.spec, overrides)
        else:
            program = Program.of(self.spec, overrides)
        model = Model(program, self.max_states, self.operator)
        for other in self._latest:
            model.reuse(other)
        self._latest[:] = [model]
        return model


def _override(overrides: Overrides, kind: Kind, name: str, value: Any) -> Overrides:
    if kind == "criterion":
        part: dict[str, Any] = {name: NO_HORIZON if value is None else value}
        return overrides.then(Overrides(**part))
    if isinstance(value, str):
        return overrides.then(Overrides(expressions={name: value}))
    return overrides.then(Overrides(constants={name: value}))


def _solved(model: Model, settings: dict[str, Any], measures: Iterable[str]) -> Row:
    solution = solve_finite(model, settings_of(**settings, summary=model.objective.horizon is None))
    likeliest = np.atleast_2d(solution.policy)[:1, np.argmax(model.start_probabilities)]
    return {
        "start_value": solution.start_value,
        "error_bound": solution.start_bound,
        "states": len(model.states),
        "start_action": next(iter(Coded(likeliest, model.actions).tolist()), None),
        "policy": _policy_digest(solution),
        **{f"totals.{name}": total for name, total in solution.totals.items()},
        **_measures(solution, measures),
        "warning": _remark(solution.warnings, model),
    }


def _evaluated(model: Model, policy: Any, job: Job) -> Row:
    evaluation = mdpc.evaluate(model, policy, **job.settings, summary=True)
    row = {"start_value": evaluation.start_value}
    if model.spec.is_real:
        row["error_estimate"] = evaluation.error_estimate
    else:
        row["error_estimate" if job.is_real else "error_bound"] = evaluation.start_bound
        row["states"] = len(model.states)
        row |= {f"totals.{name}": evaluation.totals[name] for name in job.amounts}
        row |= _measures(evaluation, job.measures)
    return row | {"warning": _remark(evaluation.warnings, model)}


def _measures(solution: Solution, texts: Iterable[str]) -> Row:
    """The mean of each expression, per step."""
    found = (measure(solution.as_policy(), text, solution.settings) for text in texts)
    return {f"measures.{each.expression}": each.mean for each in found}


def _approximated(model: Model, settings: dict[str, Any]) -> Row:
    solution = mdpc.solve(model, **settings)
    if not model.spec.is_real:  # a constant can fold a model's only real draw away
        return {"start_value": solution.start_value, "error_estimate": solution.start_bound}
    return {
        "start_value": solution.start_value,
        "error_estimate": solution.error_estimate,
        "states": len(solution.on_grid.model.states),
        "start_action": solution.start_action,
        **{f"totals.{name}": total for name, total in solution.totals.items()},
        "warning": _remark(solution.warnings),
    }


def _learned(model: Model, settings: dict[str, Any]) -> Row:
    run = mdpc.learn(model, **{"checkpoints": 1} | settings)  # a row has only the final score
    scores = {name: getattr(run, name) for name in ("policy_value", "optimal_value", "rms_error")}
    counts = {"steps_taken": run.steps, "episodes_taken": run.episodes}
    return scores | counts | {"warning": _remark(run.warnings)}


def _remark(warnings: Iterable[Diagnostic], solved: Model | None = None) -> str | None:
    warnings = [*warnings, *[_ESTIMATE] * bool(solved and solved.spec.evidence)]
    return _one_line("; ".join(warning.message for warning in warnings)) or None


def _policy_digest(solution: Solution) -> str:
    """A digest of each state's action, whatever the order in which the states were found."""
    model = solution.model
    order = natural_order(model, model.states)
    positions = model.layout.positions(model.states[order])
    return policy_digest(model.actions, solution.policy[..., order], positions)


def policy_digest(actions: Any, policy: np.ndarray, positions: np.ndarray) -> str:
    used, codes = np.unique(policy, return_inverse=True)
    labels = json.dumps(Coded(used, actions).tolist()).encode()
    return _digest("p", labels, codes.astype(np.int32).tobytes(), positions.tobytes())


def _digest(letter: str, *parts: bytes) -> str:
    # The letter keeps a spreadsheet from reading something like 1234e567 as a number.
    return letter + sha256(b"".join(sha256(part).digest() for part in parts)).hexdigest()[:10]


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return list(value.items()) if isinstance(value, Mapping) else repr(value)


def _one_line(text: str) -> str:
    return " ".join(text.split())
