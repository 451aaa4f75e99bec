"""Runs each page of the manual from top to bottom, in a scratch folder with a copy of specs/.

A block with `title="NAME"` is saved under that name. An `mdp` block must load. In a `console` block
each `$ ` line is run, and the lines after it must match its standard output and then its standard
error, where `...` matches anything. The `python` blocks of a page share one namespace, and one that
has `>>>` prompts is a doctest. Other blocks are not run. Where a page shows none of a command's
output, more seeds would check nothing, so `--runs` is lowered to 2.
"""

import doctest
import os
import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import mdpc
from mdpc.cli.app import COMMANDS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^ *(`{3,})(\w*)([^\n`]*)\n(.*?)^ *\1 *$", re.M | re.S)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.M)
LINK = re.compile(r"\]\(([^)#:\s]+)(?:#[^)]*)?\)")


def matches(expected, output):
    def trimmed(text):
        return "\n".join(line.rstrip() for line in text.strip("\n").split("\n"))

    # Dots take in the spaces beside them, and a line of dots may also stand for no line at all.
    first, *rest = re.split(r"(?m)\n?^ *\.\.\.$\n?| *\.\.\. *", trimmed(expected))
    last = [f".*{re.escape(part)}" for part in rest[-1:]]
    between = [f"(?>.*?{re.escape(part)})" for part in rest[:-1]]
    pattern = "".join([re.escape(first), *between, *last])
    return re.fullmatch(pattern, trimmed(output), re.S) is not None


def run(cli, command):
    """A lone call of mdpc runs in this process, which is quick; anything else gets a shell."""
    unquoted = re.sub(r"'[^']*'|\"[^\"$`]*\"", "", command)
    if command.startswith("mdpc ") and not re.search(r"[|&;<>$*?`#]", unquoted):
        return cli(*shlex.split(command)[1:])
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        command, shell=True, capture_output=True, encoding="utf-8", env=os.environ | {"PATH": path}
    )
    return done.returncode, done.stdout, done.stderr


def run_console(cli, text, place):
    assert text.startswith("$ "), f"{place}: a console block begins with a command"
    for command, expected in COMMAND.findall(text):
        if expected.strip() == "...":
            command = re.sub(r"--runs \d+", "--runs 2", command)
        status, out, err = run(cli, command.replace("\\\n", " "))
        shown = f"{place}: $ {command}\n{out}{err}"
        assert matches(expected, out + err), f"{shown}\n--- but the page says ---\n{expected}"
        assert status == 0 or expected.strip(". \n"), f"{shown}\nfailed, and the page hides it"


def run_python(text, namespace, place):
    if not text.startswith(">>>"):
        exec(compile(text, place, "exec"), namespace)
        return
    test = doctest.DocTestParser().get_doctest(text, {}, place, None, 0)
    test.globs, told = namespace, []
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS, verbose=False)
    assert not runner.run(test, out=told.append, clear_globs=False).failed, "".join(told)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_page(page, cli, capsys):
    source, namespace = page.read_text(encoding="utf-8"), {"__name__": "page"}
    for block in BLOCK.finditer(source):
        _, language, attributes, text = block.groups()
        text, line = textwrap.dedent(text), source.count("\n", 0, block.start()) + 1
        place = f"{page.name}:{line}"
        if title := re.search(r'title="([^"]+)"', attributes):
            Path(title[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(title[1]).write_text(text, encoding="utf-8")
        if language == "mdp":
            mdpc.loads(text, name=place)
        elif language == "console":
            run_console(cli, text, place)
        elif language == "python":
            run_python(text, namespace, place)
            capsys.readouterr()
    links = LINK.findall(re.sub(r"`[^`\n]*`", "", BLOCK.sub("", source)))
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize(
    ("expected", "output", "agrees"),
    [
        ("a 1.5\n", "a 1.5  \n", True),
        ("a 1.5\n", "a 1x5\n", False),
        ("a ... z\n", "a b c z\n", True),
        ("a\n...\nz\n", "a\nb\nc\nz\n", True),
        ("a\n...\n", "a\n", True),
        ("a\n...\nz\n", "a\nb\n", False),
        ("", "a warning\n", False),
    ],
)
def test_matching_of_output(expected, output, agrees):
    assert matches(expected, output) == agrees


def test_the_references_leave_nothing_out():
    python, commands = (
        (ROOT / "docs" / page).read_text(encoding="utf-8") for page in ("python.md", "commands.md")
    )
    assert [name for name in mdpc.__all__ if not re.search(rf"`{name}[`(]", python)] == []
    assert [name for name in COMMANDS if f"[`{name}`]" not in commands] == []


def test_the_manual_has_every_option(cli):
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    helps = "".join(cli(name, "--help").out for name in COMMANDS)
    options, documented = (set(re.findall(r"--[a-z][a-z-]*", text)) for text in (helps, manual))
    assert options - documented == {"--output", "--stdio", "--symbolic"}  # -o, and two defaults


def test_the_architecture_names_only_files_that_exist():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    files = [path.as_posix() for top in ("mdpc", "tests") for path in (ROOT / top).rglob("*.py")]
    named = set(re.findall(r"`([a-z_/]+\.py)`", page))
    assert [name for name in named if not any(file.endswith(f"/{name}") for file in files)] == []
