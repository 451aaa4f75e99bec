"""The commands that give a distribution under a policy: `occupancy` and `risk`."""

from typing import Annotated

import mdpc
from mdpc.cli.help import PICTURES
from mdpc.cli.options import POLICY, Loading, Seed, SpecPath, Text, Theme, option
from mdpc.cli.output import Output
from mdpc.cli.terminal import tell


def occupancy(
    spec: SpecPath,
    loading: Loading,
    output: Output,
    policy: Annotated[str, POLICY] = "optimal",
    by: Annotated[
        Text, option("--by EXPR", "A variable or expression; by default the state.")
    ] = None,
    steps: Annotated[int | None, option("--steps N", "By default the horizon, or 20.")] = None,
    long_run: Annotated[bool, option("--long-run", "Add the long-run distribution.")] = False,
    plot: Annotated[
        Text, option("--plot OUT", "Draw the distribution at each step.", PICTURES)
    ] = None,
    theme: Theme = "light",
) -> None:
    """Find the distribution over states at each step, and in the long run."""
    found = mdpc.occupancy(loading.load(spec), policy, by, steps=steps, long_run=long_run)
    if plot:
        tell(*mdpc.plot_distribution(found, theme).write(plot))
    output.write(found.report())


def risk(
    spec: SpecPath,
    loading: Loading,
    output: Output,
    policy: Annotated[str, POLICY] = "optimal",
    episodes: Annotated[int, option("--episodes N", "By default 100,000.")] = 100_000,
    levels: Annotated[
        list[float] | None, option("--level P", "The share of the worst episodes. Repeatable.")
    ] = None,
    max_steps: Annotated[int | None, option("--max-steps N", "Cut episodes short here.")] = None,
    seed: Seed = 0,
    plot: Annotated[Text, option("--plot OUT", "Draw the histogram.", PICTURES)] = None,
    theme: Theme = "light",
) -> None:
    """Estimate the distribution of the return, with quantiles and CVaR, by simulation."""
    given = {"levels": levels} if levels else {}
    found = mdpc.risk(loading.load(spec), policy, episodes, max_steps=max_steps, seed=seed, **given)
    if plot:
        tell(*mdpc.plot_distribution(found, theme).write(plot))
    output.write(found.report())
    tell(*found.warnings)
