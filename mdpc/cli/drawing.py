"""The commands that draw: `render`, `plot` and `play`."""

from dataclasses import asdict, dataclass
from typing import Annotated

import typer

import mdpc
from mdpc.cli.help import PICTURES
from mdpc.cli.options import Loading, PolicyText, Seed, SpecPath, Text, Theme, Where, X, Y, option
from mdpc.cli.output import check_animation, check_chart, check_extension, emit
from mdpc.cli.terminal import tell


@dataclass(frozen=True)
class Rendering:
    """The group of options that are keywords of `mdpc.render`."""

    chain: Annotated[bool, option("--chain", "Draw only the policy's actions.")] = False
    around: Annotated[
        Text, option("--around STATE", "Draw what is near this: a name, x=1,y=2 or a condition.")
    ] = None
    backup: Annotated[Text, option("--backup STATE", "Draw this state's backup diagram.")] = None
    depth: Annotated[int | None, option("--depth N", "Follow N steps; 1 for a STATE.", min=0)] = (
        None
    )
    step: Annotated[int, option("--step T", "With a horizon, begin at this step.", min=0)] = 0
    arrows: Annotated[int | None, option("--arrows N", "Draw up to N outcomes.", min=1)] = None
    symbolic: Annotated[
        bool, option("--symbolic/--numeric", "Keep a table's formulas, or work them out.")
    ] = True
    method: Annotated[
        Text, option("--method M", "With --backup, a learner's backup: td, sarsa, q-learning, ...")
    ] = None
    n: Annotated[int | None, option("--n N", "The steps in that of td or sarsa.", min=1)] = None
    seed: Seed = 0
    theme: Theme = "light"


def render(
    spec: SpecPath,
    rendering: Rendering,
    loading: Loading,
    out: Annotated[
        str,
        option("-o --output OUT", ".svg, .png, .pdf or .dot; by default DOT is printed.", PICTURES),
    ] = "-",
    policy: PolicyText = None,
) -> None:
    """Draw the states, actions and outcomes. Of a large model, draw the part near its start."""
    from mdpc.drawing.diagrams.dot import Diagram

    if rendering.around is not None and rendering.backup is not None:
        raise typer.BadParameter("--around cannot stand with --backup")
    check_extension(Diagram.format_of, out)
    diagram = mdpc.render(loading.load(spec), policy, **asdict(rendering))
    if out == "-":
        emit([diagram.source])
    else:
        tell(*diagram.write(out))
    tell(*diagram.notes)


def plot(
    spec: SpecPath,
    loading: Loading,
    out: Annotated[str, option("-o --output OUT", "A .svg, .png or .pdf file.", PICTURES)],
    policy: PolicyText = None,
    x: X = None,
    y: Y = None,
    where: Where = None,
    theme: Theme = "light",
) -> None:
    """Plot a policy, by default the optimal one, and its values over one or two variables."""
    check_chart(out)
    figure = mdpc.plot(loading.load(spec), policy, x=x, y=y, where=where, theme=theme)
    tell(*figure.write(out), *figure.notes)


def play(
    spec: SpecPath,
    loading: Loading,
    out: Annotated[str, option("-o --output OUT", "A .gif file.", PICTURES)],
    policy: PolicyText = None,
    seed: Seed = 0,
    max_steps: Annotated[
        int, option("--max-steps N", "Cut the episode after N steps; 200 by default.", min=1)
    ] = 200,
    fps: Annotated[
        float | None, option("--fps X", "Steps a second: 4, or 25 in a real model.")
    ] = None,
    theme: Theme = "light",
) -> None:
    """Animate an episode under a policy, by default the optimal one, in the spec's view."""
    check_animation(out)
    model = loading.load(spec)
    animation = mdpc.play(model, policy, seed=seed, max_steps=max_steps, fps=fps, theme=theme)
    tell(*animation.write(out), *animation.notes)
