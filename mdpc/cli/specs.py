"""The commands that load no model: `fmt`, `lsp`, `precompile` and `examples`."""

import os
import sys
from difflib import get_close_matches
from importlib.resources import files
from importlib.util import find_spec
from typing import Annotated

import typer

import mdpc
from mdpc.cli.options import SpecPaths, option
from mdpc.cli.output import FormatOption, OutOption, Output, check_extension, emit, spec_format
from mdpc.cli.terminal import tell
from mdpc.diagnostics import SpecError, counted, error
from mdpc.files import read_source
from mdpc.reports import Coded, Report, Rows


def fmt(
    specs: SpecPaths,
    check: Annotated[
        bool, option("--check", "Change nothing; fail if a file is not in the layout.")
    ] = False,
) -> None:
    """Rewrite specs in the canonical layout. Standard input goes to standard output."""
    results = [_format(spec, check) for spec in specs]
    if not all(results):
        raise typer.Exit(1)


def _format(spec: str, check: bool) -> bool:
    try:
        source = read_source(spec)
        text = mdpc.format(source.text, source.name)
        if check and text != source.text:
            tell(f"{source.name}: would be reformatted")
            return False
        if not check and (spec == "-" or text != source.text):
            emit([text], spec)
    except SpecError as fault:
        tell(*fault.diagnostics)
        return False
    return True


def lsp(
    stdio: Annotated[bool, option("--stdio", "Accepted, as some editors pass it.")] = True,
) -> None:
    """Run the language server on standard input and output."""
    if find_spec("pygls") is None:
        raise error("the language server needs pygls", hint="install mdpc with the extra `lsp`")
    from mdpc.cli.language_server import server

    # pygls closes the stream that it is given, and sys.stdout is still flushed afterwards.
    server.start_io(stdout=os.fdopen(os.dup(sys.stdout.fileno()), "wb"))


def precompile() -> None:
    """Compile the kernels that large models need into the cache, as when an image is built."""
    from mdpc.experiments.precompiling import fill_cache

    print(f"{counted(len(kernels := fill_cache()), 'kernel')} in {kernels[0].parent}")


def examples(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="The spec to print.")] = None,
    format: FormatOption = None,
    out: OutOption = None,
) -> None:
    """List the shipped specs, or print one."""
    specs = {
        file.name.removesuffix(".mdp"): file.read_text(encoding="utf-8")
        for file in sorted((files("mdpc") / "specs").iterdir(), key=lambda file: file.name)
        if file.name.endswith(".mdp")
    }
    if name is None:
        about = [text.partition("\n")[0].lstrip("# ") for text in specs.values()]
        Output(format, out).write(
            Report({}, Rows({"name": Coded.of(list(specs)), "about": Coded.of(about)}))
        )
    elif text := specs.get(name.removesuffix(".mdp")):
        check_extension(spec_format, out)
        emit([text], out)
    else:
        near = get_close_matches(name, specs, 1)
        hint = f"did you mean {near[0]}?" if near else "`mdpc examples` lists them"
        raise error(f"there is no example called {name!r}", hint=hint)
