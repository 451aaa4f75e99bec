"""Runs one call of the command line, and turns whatever ends it into a message and a status."""

import errno
import inspect
import io
import keyword
import sys
from collections.abc import Callable, Sequence
from dataclasses import fields, is_dataclass
from importlib import import_module
from typing import Annotated, Any

import typer

from mdpc.cli.help import Command, Commands
from mdpc.cli.terminal import discard, progress_bars, tell
from mdpc.diagnostics import SpecError, error

_SECTIONS = {
    "Write a model": {
        "examples": ("specs", "List the shipped specs, or print one."),
        "check": ("solving", "Report every error and warning, and the model's size."),
        "fmt": ("specs", "Rewrite specs in the canonical layout."),
        "import": ("importing", "Turn another tool's model, or a log, into a spec."),
        "compile": ("solving", "Write the matrices, or another tool's format."),
    },
    "Solve it": {
        "solve": ("solving", "Find the optimal values and policy."),
        "explain": ("solving", "Show why an action is best."),
        "evaluate": ("solving", "Find a policy's values and its distance from the optimum."),
        "occupancy": ("distributions", "Find the distribution over states at each step."),
        "sweep": ("learning", "Solve or learn at many values of some constants."),
    },
    "Sample it": {
        "simulate": ("learning", "Play episodes under a policy."),
        "risk": ("distributions", "Estimate the distribution of the return."),
        "learn": ("learning", "Learn from the simulator, and score the result."),
    },
    "Draw it": {
        "render": ("drawing", "Draw the transition graph or a backup diagram."),
        "plot": ("drawing", "Plot the values and the policy."),
        "play": ("drawing", "Animate one episode as a GIF."),
    },
    "Set up": {
        "lsp": ("specs", "Run the language server for an editor."),
        "precompile": ("specs", "Compile the kernels before the first run needs them."),
    },
}
# Each command's module and its summary.
COMMANDS = {name: entry for section in _SECTIONS.values() for name, entry in section.items()}


def run(arguments: Sequence[str]) -> int:
    """The exit status: 0 done, 1 a fault in the input, 2 a wrong call, 130 interrupted."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with progress_bars():
            status = _dispatch(arguments)
        sys.stdout.flush()
    except SpecError as fault:
        return _fail(fault)
    except MemoryError:
        return _fail(error("out of memory", hint="make the model smaller, or try --summary"))
    except OSError as fault:
        discard(sys.stdout)
        cause = "standard output is closed" if fault.errno == errno.EBADF else str(fault)
        return 1 if isinstance(fault, BrokenPipeError) else _fail(error(cause))
    return status


def _fail(fault: SpecError) -> int:
    tell(*fault.diagnostics)
    return 1


def _dispatch(arguments: Sequence[str]) -> int:
    app = typer.Typer(
        cls=Commands,
        callback=_mdpc,
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    if arguments and (name := arguments[0]) in COMMANDS:
        app.command(name, cls=Command)(_command(name))
    else:
        for title, section in _SECTIONS.items():
            for name, (_, summary) in section.items():
                app.command(name, short_help=summary, rich_help_panel=title)(_misplaced)
    try:
        typer.main.get_command(app)(arguments, prog_name="mdpc")
    except SystemExit as ending:
        return int(ending.code or 0)
    return 0


def _command(name: str) -> Callable[..., None]:
    module = import_module(f"mdpc.cli.{COMMANDS[name][0]}")
    return _spread_groups(getattr(module, f"{name}_" if keyword.iskeyword(name) else name))


def _spread_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command, with each parameter that is a dataclass replaced by that class's fields."""
    parameters = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {
        p.name: p.annotation for p in parameters if is_dataclass(p.annotation)
    }
    flat = [p for p in parameters if p.name not in groups]
    flat += [p for group in groups.values() for p in inspect.signature(group).parameters.values()]

    def gathered(**given: Any) -> None:
        from mdpc.cli.output import check_outputs  # with NumPy, which `mdpc --help` does without

        check_outputs(given)
        built = {
            name: group(**{field.name: given.pop(field.name) for field in fields(group)})
            for name, group in groups.items()
        }
        try:
            command(**given, **built)
        finally:  # a warning may explain why the command failed
            if "loading" in built:
                built["loading"].tell_lints()

    signature = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in flat])
    vars(gathered)["__signature__"] = signature
    gathered.__annotations__ = {p.name: p.annotation for p in flat}
    gathered.__doc__ = command.__doc__
    return gathered


def _misplaced() -> None:
    raise typer.BadParameter("the command must come first")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("mdpc", version("mdpc"))
        raise typer.Exit


def _mdpc(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Solve, learn and draw a Markov decision process, written in a .mdp file.

    To begin: mdpc examples recycling_robot | mdpc solve -
    """
