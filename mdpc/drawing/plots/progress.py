"""`animate`: a plot of the values and the greedy policy, sweep by sweep or as learning goes on."""

from collections.abc import Iterator

import numpy as np

from mdpc.analysis.solution import Solution
from mdpc.diagnostics import counted, error
from mdpc.drawing.animations import Animation
from mdpc.drawing.charts import chart
from mdpc.drawing.pictures import cannot_draw
from mdpc.drawing.plots import FigureLayout, set_figure_title
from mdpc.drawing.plots.dimensions import axes_named, dimensions_of
from mdpc.drawing.plots.view import points_of, view_of
from mdpc.drawing.policy_overlay import Estimate
from mdpc.learning.results import Run
from mdpc.model import Model

MOST_FRAMES = 24
_VISIBLE_SHARE = 1e-3  # of the range of the values; a smaller change cannot be seen


def animate(
    result: Solution | Run,
    *,
    x: str | None = None,
    y: str | None = None,
    where: str | None = None,
    fps: float = 2,
    theme: str = "light",
) -> Animation:
    """A frame like `plot`'s for sweeps of a traced solution, or for snapshots of a learning run."""
    if (model := getattr(result, "model", None)) is None:
        raise cannot_draw("animate", result)
    check_animatable(model)
    if not isinstance(result, Solution | Run):
        raise cannot_draw("animate", result)
    across, up = axes_named(model, x, y)
    condition = model.program.condition(where) if where else None
    estimates = dict(_sweeps(result) if isinstance(result, Solution) else _snapshots(result))
    points = [points_of(estimate, condition) for estimate in estimates.values()]
    frames = []
    for (title, estimate), own in zip(estimates.items(), points, strict=True):
        view = view_of(model, own, across, up)
        with chart(theme) as figure:
            FigureLayout(figure, estimate, view, points).draw()
            set_figure_title(figure, f"{model.name}: {title}", [where, *view.fixed])
        frames.append(figure.pixels())
    animation = Animation(_of_one_size(frames), fps, figure.all_text())
    animation.inputs = result.inputs
    return animation


def check_animatable(model: Model) -> None:
    if model.objective.horizon is not None or model.spec.is_real or not dimensions_of(model):
        hint = "`mdpc plot` draws the values"
        raise error(
            "values are animated only in a finite model with variables and no horizon", hint=hint
        )


def _sweeps(solution: Solution) -> Iterator[tuple[str, Estimate]]:
    """The first sweeps one by one and then ever fewer, since the early ones change the most."""
    trace, model = solution.trace, solution.model
    if not trace:
        raise error("this solution has no sweeps to draw", hint="solve with trace=True")
    finite, last = np.isfinite(trace[-1]), len(trace) - 1
    visible = _VISIBLE_SHARE * np.abs(trace[-1][finite]).max(initial=0)
    far = [k for k, v in enumerate(trace) if (abs(v[finite] - trace[-1][finite]) > visible).any()]
    spaced = np.geomspace(1, max(far, default=0) + 1, MOST_FRAMES - 2).round().astype(int)
    sweeps = np.maximum(spaced, np.arange(1, MOST_FRAMES - 1)).clip(0, max(far, default=0) + 1)
    noun = "iteration" if solution.settings.method == "policy-iteration" else "sweep"
    for sweep in sorted({0, *sweeps.clip(0, last).tolist(), last}):
        yield f"after {counted(sweep, noun)}", Estimate.by_lookahead(model, trace[sweep])


def _snapshots(run: Run) -> Iterator[tuple[str, Estimate]]:
    if not run.snapshots:
        raise error("this run has no snapshots to draw", hint="learn with snapshots=True")
    model, states = run.model, run.points.states
    if not np.array_equal(states, model.states):
        raise error("only a run that is scored has an estimate for every state")
    for place in np.unique(np.linspace(0, len(run.snapshots) - 1, MOST_FRAMES).round()):
        steps, _, learned = run.snapshots[int(place)]
        title = f"{run.method} after {counted(steps, 'step')}"
        yield title, Estimate.of_learner(model, learned.values, learned.q, learned.policy)


def _of_one_size(frames: list[np.ndarray]) -> Iterator[np.ndarray]:
    """A legend may make one figure taller than another."""
    size = np.max([frame.shape for frame in frames], axis=0)
    for frame in frames:
        yield np.pad(frame, [(0, more) for more in size - frame.shape], "edge")
