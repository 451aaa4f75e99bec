import gc
import json
import os
import shutil
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import pytest

import mdpc

ROOT = Path(__file__).parent.parent
NAMES = ["<b>&amp;", r"a\nb", "{x|y}", "a:b", "$x$", "状态", r"\N", 'say "hi"', "_x", "a\\"]

# As in the command line: BLAS's idle threads spin, and frequent collections find little garbage.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
gc.set_threshold(100_000, 10, 10)


def pytest_collection_finish():
    gc.freeze()  # later collections need not walk the modules and the tests


class Done(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command line in this process, in a scratch folder that holds a copy of specs/."""
    from mdpc.cli.app import run

    shutil.copytree(ROOT / "specs", tmp_path / "specs")
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        status = run(list(map(str, arguments)))
        return Done(status, *capsys.readouterr())

    return call


@pytest.fixture
def spec():
    return lambda name, **options: mdpc.load(ROOT / f"specs/{name}.mdp", **options)


@pytest.fixture
def names():
    return NAMES


@pytest.fixture
def odd_text():
    """A table in which each of NAMES is a state, and an action that leads to the next."""
    quoted = ['"{}"'.format(name.replace("\\", "\\\\").replace('"', '\\"')) for name in NAMES]
    rows = [
        f"{s}, {s} -> {t} reward 1" for s, t in zip(quoted, [*quoted[1:], quoted[0]], strict=True)
    ]
    listed = ", ".join(quoted)
    return "\n".join(["discount 0.5", f"states {listed}", f"actions {listed}", *rows]) + "\n"


@pytest.fixture
def texts():
    """The pieces of text in a picture's SVG."""
    return lambda picture: [
        "".join(text.itertext())
        for text in ElementTree.fromstring(picture.to_bytes("svg")).findall(".//{*}text")
    ]


@pytest.fixture
def threads(monkeypatch):
    """Gives the result of a call, which must be the same on 1, 3 and 16 threads."""

    def compare(call):
        results = []
        for count in (1, 3, 16):
            monkeypatch.setenv("MDPC_THREADS", str(count))
            results.append(call())
        assert results[0] == results[1] == results[2]
        return results[0]

    return compare
