"""`play`: one episode as an animation."""

import re
from collections.abc import Iterator

from mdpc import limits
from mdpc.analysis.policies import HasPolicy, PolicyLike
from mdpc.drawing.animations import Animation
from mdpc.drawing.policy_overlay import model_and_policy
from mdpc.drawing.style import rounded, theme_named
from mdpc.drawing.views.viewer import Viewer
from mdpc.files import inputs_of
from mdpc.learning.settings import within
from mdpc.learning.simulation import Simulation, simulate
from mdpc.model import Model

_FINITE_FPS, _REAL_FPS = 4, 25
_LONG_NUMBER = re.compile(r"\d+\.\d{8,}(e-?\d+)?")  # a real argument with all its digits


def play(
    subject: Model | HasPolicy,
    policy: PolicyLike | None = None,
    *,
    seed: int = 0,
    max_steps: int = 200,
    fps: float | None = None,
    theme: str = "light",
) -> Animation:
    """The first episode that `simulate` plays with this seed. The default policy is optimal."""
    model, policy = model_and_policy("play", subject, policy)
    theme_named(theme)
    max_steps = within("max_steps", max_steps, 1, limits.ANIMATED_STEPS)
    policy = "optimal" if policy is None else policy
    episode = simulate(model, policy, 1, max_steps=max_steps, seed=seed)
    assert episode.record
    states = episode.record.key[:, : model.layout.words]
    shown = list(zip(states, episode.record.step.tolist(), strict=True))
    captions = list(_captions(episode))
    viewer = Viewer(model, theme, shown)
    # After `terminate` there is no next state, so the last one stays for the closing caption.
    frames = zip([*shown, shown[-1]], captions, strict=False)
    pixels = (viewer.pixels(*place, caption) for place, caption in frames)
    usual = _REAL_FPS if model.layout.intervals else _FINITE_FPS
    animation = Animation(pixels, usual if fps is None else fps, "".join(captions))
    animation.inputs = inputs_of(episode)
    # The mean return is not shown, so the warning that it leaves steps out does not apply.
    animation.notes = tuple(str(w) for w in episode.warnings if "mean return" not in w.message)
    if episode.truncated:
        animation.notes += (f"The episode is cut after {max_steps} steps: see --max-steps.",)
    return animation


def _captions(episode: Simulation) -> Iterator[str]:
    """The step, the undiscounted total so far, and the action that is about to be taken."""
    noun, total = episode.model.objective.payment, 0.0
    for row in episode.rows() or ():
        if row["action"] is not None:
            action = _LONG_NUMBER.sub(lambda number: rounded(float(number[0]), 3), row["action"])
            yield f"step {row['step']}   total {noun} {rounded(total)}   {action}"
        if row["end"] != "truncated":
            total += row[noun]
        if row["end"]:
            ending = "cut short" if row["end"] == "truncated" else "the end"
            steps = row["step"] + (row["action"] is not None)
            yield f"step {steps}   total {noun} {rounded(total)}   {ending}"
