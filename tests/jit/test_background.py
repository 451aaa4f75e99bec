"""Kernels are compiled in other processes, for the types that they are then called with."""

import os
import subprocess
import sys

import mdpc
from mdpc.jit import background, kernels
from mdpc.solvers import expect_solving
from tests.solvers.test_large import grid, solve

PROGRAM = """
import sys, time
from mdpc.jit import is_ready, runner
from mdpc.model import state_index
index = state_index.new_index(1)
print(is_ready(state_index.room, index))
while not is_ready(state_index.room, index):
    time.sleep(0.05)
print(runner(state_index.room, 10**9)(index), "numba" in sys.modules)
"""


def run_alone(cache, program):
    environment = os.environ | {"MDPC_CACHE": str(cache), "MDPC_THREADS": "2"}
    command = [sys.executable, "-c", program]
    return subprocess.check_output(command, env=environment, text=True, timeout=120).split()


def test_another_process_compiles_a_kernel_that_can_wait(tmp_path):
    assert run_alone(tmp_path, PROGRAM) == ["False", "1024", "False"]


def test_the_caller_compiles_it_if_that_process_fails(tmp_path):
    broken = "import sys; sys.executable = sys.prefix + '/missing'\n" + PROGRAM
    assert run_alone(tmp_path, broken) == ["False", "1024", "True"]


def test_the_expected_kernels_are_called_with_their_annotated_types(monkeypatch):
    discounted = mdpc.load("specs/priority_queue.mdp", {"room": 150}, discount=0.5)
    expect_solving(discounted.objective)
    expected = set(map(background.key_by_annotations, kernels._expected))
    monkeypatch.setattr(kernels, "_loaded", {})
    monkeypatch.setattr(kernels, "WORTH_LOADING", 0)
    mdpc.solve(mdpc.load("specs/gambler.mdp"))
    solve(grid(180, [0.75, 0.1, 0.05, 0.1]), 0.9)
    mdpc.solve(mdpc.load("specs/priority_queue.mdp", {"room": 150}), summary=True)
    mdpc.solve(discounted)
    assert len(expected) > 5
    assert expected - kernels._loaded.keys() == set()


def test_precompile_names_a_cache_that_cannot_be_written(cli, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("MDPC_CACHE", str(tmp_path / "file" / "cache"))
    done = cli("precompile")
    assert done.status == 1
    assert "cannot write to the cache" in done.err


def test_a_solve_names_its_kernels_before_it_explores(monkeypatch, spec):
    model, named = spec("forest"), []
    monkeypatch.setattr(kernels, "_expected", [])
    explore = model._explore
    model._explore = lambda limit: named.append(len(kernels._expected)) or explore(limit)
    mdpc.solve(model)
    assert named[0] > 0
