"""The commands that run experiments: `simulate`, `learn` and `sweep`."""

import re
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from typing import Annotated, Any

import typer

import mdpc
from mdpc import limits
from mdpc.cli.help import APPROXIMATION, EXPERIMENT, EXPLORATION, PICTURES, RESULT, UPDATES
from mdpc.cli.options import (
    Loading,
    Measures,
    Method,
    PolicyText,
    QValues,
    Seed,
    SpecPath,
    Summary,
    Text,
    Theme,
    Tolerance,
    Where,
    X,
    Y,
    assignments,
    option,
)
from mdpc.cli.output import Output
from mdpc.cli.terminal import tell
from mdpc.diagnostics import SpecError, counted, error
from mdpc.reports.table import shown

_PLOTTED_CHECKPOINTS = 50
_METHODS = (
    "td, monte-carlo, sarsa, expected-sarsa, q-learning (the default), double-q, "
    "monte-carlo-control, dyna-q, dyna-q+, reinforce, actor-critic, "
    "dqn, ppo, trpo, vpg, ddpg or sac."
)
_EXPLORATIONS = "count-bonus, epsilon-greedy, boltzmann, ucb or exploring-starts."
_CURVES = "Measure the score (the default), exploring, return, reward, length or regret."


def _count(flag: str, help: str, low: int = 1, high: int = 10**15) -> object:
    return option(f"{flag} N", help, min=low, max=high)


def simulate(
    spec: SpecPath,
    loading: Loading,
    output: Output,
    policy: PolicyText = None,
    episodes: Annotated[
        int | None, _count("--episodes", "By default 1000; 1 for CSV.", high=limits.EPISODES)
    ] = None,
    max_steps: Annotated[int | None, _count("--max-steps", "Cut an episode short here.")] = None,
    seed: Seed = 0,
    show: Annotated[
        int | None, _count("--show", "Show the trajectories of the first N episodes.", low=0)
    ] = None,
    summary: Summary = False,
) -> None:
    """Play episodes under a policy, random by default, and estimate its mean return.

    The trajectories are shown if there are at most 10 episodes, and always in CSV.
    """
    show = 0 if summary else show
    all_rows = output.form == "csv" and show is None
    episodes = episodes or (1 if all_rows else 1000)
    simulation = mdpc.simulate(
        loading.load(spec),
        "random" if policy is None else policy,
        episodes,
        max_steps=max_steps,
        seed=seed,
        show=episodes if all_rows else show,
    )
    output.write(simulation.report())
    tell(*simulation.warnings)


_run = partial(option, group=EXPERIMENT)
_update = partial(option, group=UPDATES)
_explore = partial(option, group=EXPLORATION)
_fit = partial(option, group=APPROXIMATION)


@dataclass(frozen=True)
class Learning:
    """The learner's settings, as typed."""

    method: Annotated[str, option("--method M", _METHODS)] = "q-learning"

    steps: Annotated[Text, _run("--steps N", "Learn for this many steps.")] = None
    episodes: Annotated[Text, _run("--episodes N", "Or for this many episodes.")] = None
    max_steps: Annotated[Text, _run("--max-steps N", "Cut an episode short here.")] = None
    runs: Annotated[Text, _run("--runs N", "Repeat with N seeds, on all cores.")] = None
    seed: Annotated[Text, _run("--seed N", "The first seed; 0 by default.")] = None
    checkpoints: Annotated[Text, _run("--checkpoints N", "Measure N times.")] = None
    curve: Annotated[Text, _run("--curve KIND", _CURVES)] = None

    alpha: Annotated[Text, _update("--alpha RATE", "The step size.")] = None
    policy_alpha: Annotated[Text, _update("--policy-alpha RATE", "That of a gradient.")] = None
    gamma: Annotated[Text, _update("--gamma G", "The learner's own discount.")] = None
    initial: Annotated[Text, _update("--initial X", "Every estimate at first.")] = None
    n: Annotated[Text, _update("--n N", "The steps in an n-step return.")] = None
    lambda_: Annotated[Text, _update("--lambda X", "Or the decay of eligibility traces.")] = None
    planning: Annotated[Text, _update("--planning N", "Dyna's updates for each step.")] = None
    remember: Annotated[Text, _update("--remember N", "Dyna's outcomes for each pair.")] = None

    exploration: Annotated[Text, _explore("--exploration KIND", _EXPLORATIONS)] = None
    epsilon: Annotated[Text, _explore("--epsilon RATE", "The chance of a random action.")] = None
    temperature: Annotated[Text, _explore("--temperature RATE", "For boltzmann.")] = None
    bonus: Annotated[Text, _explore("--bonus RATE", "The c of ucb.")] = None
    count_bonus: Annotated[Text, _explore("--count-bonus RATE", "The β of count-bonus.")] = None
    kappa: Annotated[Text, _explore("--kappa RATE", "The bonus of dyna-q+.")] = None

    tilings: Annotated[Text, _fit("--tilings N", "For tile coding.")] = None
    tiles: Annotated[Text, _fit("--tiles N", "Across each variable's range.")] = None
    features: Annotated[Text, _fit("--features KIND", "mixed, one-hot or scaled.")] = None
    replay: Annotated[Text, _fit("--replay N", "The steps that dqn keeps; 0 for none.")] = None
    target_every: Annotated[
        Text, _fit("--target-every N", "Renew its target network; 0 for none.")
    ] = None

    def keywords(self) -> dict[str, Any]:
        typed = {name: text for name, text in asdict(self).items() if text is not None}
        return {name: _values(text) for name, text in typed.items()}


def _values(text: str) -> Any:
    """Reads a setting's value, or a list of values if commas separate several."""
    if re.fullmatch(r"\d{1,3}(,\d{3})+", text) and ",0" in text:
        hint = f"write {text.replace(',', '')} for one number"
        raise typer.BadParameter(f"the commas in {text} separate values to compare; {hint}")
    values = [_value(part) for part in text.split(",")]
    return values if values[1:] else values[0]


def _value(text: str) -> Any:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text.strip()


def learn(
    spec: SpecPath,
    learning: Learning,
    loading: Loading,
    output: Output,
    policy: PolicyText = None,
    behaviour: Annotated[
        Text, option("--behaviour P", "Act by this while predicting --policy.")
    ] = None,
    show_updates: Annotated[
        int | None,
        option(
            "--show-updates N", "Print the first N updates' arithmetic.", RESULT, min=1, max=10_000
        ),
    ] = None,
    where: Where = None,
    summary: Summary = False,
    q: QValues = False,
    no_score: Annotated[bool, option("--no-score", "Never build the model.", RESULT)] = False,
    plot: Annotated[Text, option("--plot OUT", "Draw the learning curves.", PICTURES)] = None,
    against: Annotated[
        Text, option("--against SETTING", "Draw their means over this.", PICTURES)
    ] = None,
    estimates: Annotated[
        Text, option("--estimates OUT", "Draw its values and π(a|s).", PICTURES)
    ] = None,
    x: X = None,
    y: Y = None,
    animate: Annotated[
        Text, option("--animate OUT", "Animate its estimates as a .gif.", PICTURES)
    ] = None,
    theme: Theme = "light",
) -> None:
    """Learn from the simulator alone, and score the result against the exact answer.

    A RATE is a number (0.1), a fall over the run (1..0.01), 1/n, 1/n^0.7 or 10/(9+n). Give a
    setting several values, as in --method sarsa,q-learning, to compare them.
    """
    from mdpc.learning.training import compare_variants, variants_of

    given = {"checkpoints": _PLOTTED_CHECKPOINTS} if plot or animate else {}
    given |= {"snapshots": True} if animate else {}
    try:
        policies = {"policy": policy, "behaviour": behaviour}
        variants = variants_of(**given | learning.keywords(), **policies, show_updates=show_updates)
        if (show_updates or estimates) and variants[1:]:
            raise error("--show-updates and --estimates are for one run, not for a comparison")
        if (x or y) and not (estimates or animate):
            raise error("--x and --y need --estimates or --animate")
        if animate and (variants[1:] or no_score):
            raise error("--animate is for one run, and needs the states that a score builds")
        if against and not plot:
            raise error("--against needs --plot")
        if against:
            from mdpc.drawing.learning_curves import axis_values

            axis_values(variants, against)
    except SpecError as fault:
        cause = fault.diagnostics[0]
        raise typer.BadParameter("; ".join(filter(None, [cause.message, cause.hint]))) from None
    model = loading.load(spec)
    if where is not None:
        model.program.condition(where, "--where")  # reports a typo before the learning
    if animate:
        from mdpc.drawing.plots.progress import check_animatable

        check_animatable(model)
    comparison = compare_variants(model, variants, score=not no_score)
    run, *others = comparison.runs
    output.write(comparison.report() if others else run.report(where, q=q, summary=summary))
    tell(*comparison.warnings)
    if plot:
        tell(*mdpc.plot_learning(comparison, theme, against=against).write(plot))
    if estimates:
        tell(*mdpc.plot_estimates(run, x=x, y=y, where=where, theme=theme).write(estimates))
    if animate:
        tell(*mdpc.animate(run, x=x, y=y, where=where, theme=theme).write(animate))


@dataclass(frozen=True)
class SweepSettings(Learning):
    """The options of `learn`, except that --method is the solver's: --learn names the learner."""

    method: Method = "auto"


def sweep(
    spec: SpecPath,
    loading: Loading,
    output: Output,
    given: SweepSettings,
    vary: Annotated[
        list[str] | None, option("--vary NAME=VALUES", "A,B,C or LOW..HIGH:STEP. Repeatable.")
    ] = None,
    sample: Annotated[
        int | None, option("--sample N", "Draw the uncertain constants N times, from --seed.")
    ] = None,
    measures: Measures = None,
    learn: Annotated[Text, option("--learn METHOD", "Learn at each point, do not solve.")] = None,
    jobs: Annotated[
        int | None, option("--jobs N", "Local processes; one a core if unset.", min=1)
    ] = None,
    scheduler: Annotated[Text, option("--scheduler ADDRESS", "Run on this Dask cluster.")] = None,
    restart: Annotated[bool, option("--restart", "Replace -o FILE, do not resume.")] = False,
    plot: Annotated[
        Text, option("--plot OUT", "Draw a line, a heat map or a tornado.", PICTURES)
    ] = None,
    theme: Theme = "light",
    tolerance: Tolerance = None,
    policy: Annotated[
        Text, option("--policy A,B", "Evaluate these policies, do not solve.")
    ] = None,
) -> None:
    """Solve or learn at every combination of some constants or settings, a row for each.

    With -o, finished rows are kept as they come, and the same command resumes the sweep.
    """
    from mdpc.experiments.sweeps import SweepPlan

    varied = assignments(vary, "--vary")
    if len(varied) < len(vary or ()):
        raise typer.BadParameter("give all values of a name in one option", param_hint="--vary")
    if jobs and scheduler:
        raise typer.BadParameter("--jobs is for local processes; a cluster has its own workers")
    settings = given.keywords() | ({"policy": policy} if policy else {})
    solver = {"method": settings.pop("method"), "tolerance": tolerance}
    for name in () if learn else ("policy", *["seed"] * (sample is not None)):
        solver |= {name: settings.pop(name)} if name in settings else {}
    if settings and not learn:
        from mdpc.learning.settings import option_name

        raise typer.BadParameter(f"--{option_name(next(iter(settings)))} needs --learn METHOD")
    if learn and (given.method, tolerance) != ("auto", None):
        raise typer.BadParameter("--method and --tolerance are for solving, not for --learn")
    plan = SweepPlan(
        loading.load(spec), varied, learn, settings if learn else solver, sample, measures or ()
    )
    if sample is not None:
        sensitivity = plan.sample(jobs, scheduler)
        output.write(sensitivity.report())
        tell(*sensitivity.warnings, *(sensitivity.plot(theme).write(plot) if plot else ()))
        return
    if plot:
        from mdpc.experiments.plot import drawn_axes

        drawn_axes(plan.axes)  # refuses too many axes before the sweep
    out = None if output.out == "-" else output.out
    sweep = plan.run(out, output.form, restart, jobs, scheduler)
    if out is None:
        output.write(sweep.report())
    if sweep.resumed:
        tell(f"resumed: {counted(sweep.resumed, 'row')} of {len(sweep.rows):,} were done already")
    if plot and len(sweep.failures) < len(sweep.rows):
        tell(*sweep.plot(theme).write(plot))
    if sweep.failures:
        first = sweep.failures[0]
        place = ", ".join(f"{axis.heading}={shown(first[axis.heading])}" for axis in sweep.axes)
        count = f"{len(sweep.failures):,} of {counted(len(sweep.rows), 'point')}"
        raise error(f"{count} failed; the first, at {place}: {first['error']}")
