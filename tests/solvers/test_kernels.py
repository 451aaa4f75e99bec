"""Each of the solver's kernels gives the same bits as Python and as machine code."""

import copy
import importlib
import pkgutil
from dataclasses import replace

import numpy as np

import mdpc
from mdpc import parallel, solvers
from mdpc.jit import PreboundArg, runner
from mdpc.solvers.chains import chain_of
from mdpc.solvers.linear import occupation
from tests.solvers.exact import END, Table, objective
from tests.solvers.test_large import grid, scattered

CALLS = 3  # of each kernel that are compared


def arrays(value):
    if isinstance(value, tuple):
        return [array for item in value for array in arrays(item)]
    return [value] if isinstance(value, np.ndarray) else []


def test_both_modes_agree(monkeypatch):
    compared = []

    def comparing(function, work):
        def run(*given):
            given = tuple(each.value if isinstance(each, PreboundArg) else each for each in given)
            twin = copy.deepcopy(given) if compared.count(function) < CALLS else None
            result = runner(function, 10**9)(*given)
            if twin:
                compared.append(function)
                assert function(*twin) == result, function.__name__
                for one, other in zip(arrays(given), arrays(twin), strict=True):
                    assert np.array_equal(one, other, equal_nan=True), function.__name__
            return result

        return run

    monkeypatch.setattr(parallel, "runner", comparing)
    solvers.solve(grid(6, [0.7, 0.1, 0.1, 0.1]), objective(1))
    solvers.solve(scattered(30, 2, 3), objective(0.9), solvers.Settings("value-iteration"))
    mdpc.solve(mdpc.loads("horizon 9\nvar x: 0..3\naction a { x' ~ uniform(0..3); reward step }"))
    for name in ("methods.topological._SMALL_COMPONENT", "tolerance._SMALL_PROBLEM"):
        monkeypatch.setattr(f"mdpc.solvers.{name}", 0)
    for name in ("problem.WORTH_A_THREAD", "graph.scc._WORTH_A_SHORTCUT"):
        monkeypatch.setattr(f"mdpc.solvers.{name}", 0)
    monkeypatch.setattr("mdpc.solvers.linear.direct._MOST_FILL", 0)
    solvers.solve(scattered(40, 3, 30), objective(0.9), solvers.Settings("value-iteration"))
    solvers.solve(scattered(40, 3, 30), objective(0.9))
    solvers.solve(scattered(200, 2, 3), objective(0.9))
    solvers.solve(scattered(200, 2, 4), objective(None))
    diffusion = grid(16, [0.26, 0.25, 0.24, 0.25])
    monkeypatch.setattr("mdpc.solvers.linear.selection._KRYLOV_COST", 40)
    result = solvers.solve(diffusion, objective(1))
    solvers.q_values_and_ties(diffusion, objective(1), result)
    flat = replace(diffusion, R=0 * diffusion.R, worth=diffusion.terminal.astype(float))
    solvers.solve(flat, objective(1))
    circling = Table([[(0, {1: 1})], [(0, {0: 1}), (1, {END: 1})]])
    solvers.solve(circling.matrices(), objective(1))
    chain = chain_of(diffusion, solvers.weights_of(diffusion, result.rows))
    monkeypatch.setattr(occupation, "FEW_STATES", 0)
    occupation.occupation(chain.matrices, 0.5)
    problem = solvers.problem.Problem.of(diffusion, 1)
    order = solvers.graph.scc.sweep_order(problem, solvers.graph.scc.strong_components(problem))
    margin = np.full(problem.n_states, 1e-3)
    solvers.flat_values.upper_bound(problem, order, result.values - 1e-3, margin, 0)
    assert not kernels_never_run(set(compared))


def kernels_never_run(compared):
    """Those that are neither compared nor called by one that is."""
    from mdpc.jit.kernels import _KERNELS as KERNELS

    for module in pkgutil.walk_packages(solvers.__path__, "mdpc.solvers."):
        importlib.import_module(module.name)
    reached, waiting = set(), list(compared)
    while waiting:
        reached.add(function := waiting.pop())
        called = [function.__globals__.get(name) for name in function.__code__.co_names]
        waiting += [each for each in called if callable(each) and each in KERNELS - reached]
    sparse = [
        k
        for k in KERNELS
        if k.__module__.startswith("mdpc.solvers") and "factored" not in k.__module__
    ]
    return sorted(function.__name__ for function in sparse if function not in reached)
