"""Work in many blocks is right, and gives the same bytes on any number of threads."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import mdpc
from mdpc import solvers
from mdpc.solvers.chains import chain_of
from mdpc.solvers.linear import iterative
from tests.solvers.test_large import assert_optimal, grid, scattered, solve

DRIFTING, DIFFUSING = [0.75, 0.1, 0.05, 0.1], [0.26, 0.25, 0.24, 0.25]
QUEUE = """
    var x: 0..40 = 0
    var y: 0..TOP = 0
    action serve(n: 0..1) {
        d ~ binomial(2, 0.4); x' = clamp(x + d - n, 0, 40); y' = max(y + n - d, 0) % (TOP + 1)
        cost x + 3 * n + y
    }"""


@pytest.fixture
def small_blocks(monkeypatch):
    for module in ("parallel", "solvers.problem"):
        monkeypatch.setattr(f"mdpc.{module}.WORTH_A_THREAD", 1000)
    for module in ("problem", "linear.iterative"):
        monkeypatch.setattr(f"mdpc.solvers.{module}.BLOCK_WORK", 500)
    for name in ("methods.topological._SMALL_COMPONENT", "tolerance._SMALL_PROBLEM"):
        monkeypatch.setattr(f"mdpc.solvers.{name}", 0)
    monkeypatch.setattr("mdpc.solvers.linear.direct._MOST_FILL", 0)


@pytest.mark.parametrize(
    ("matrices", "discount", "method", "step"),
    [
        (grid(40, DRIFTING), 0.99, "auto", "Gauss-Seidel sweeps"),
        (grid(40, DRIFTING), 1, "auto", "Gauss-Seidel sweeps"),
        (grid(40, DIFFUSING), 1, "auto", "BiCGSTAB"),
        (grid(20, DRIFTING), 0.8, "value-iteration", "synchronous backups"),
        (scattered(900, 2, 4), 0.9, "auto", "MacQueen"),
        (scattered(900, 2, 4), 0.9, "policy-iteration", "Gauss-Seidel sweeps"),
    ],
)
def test_each_method(small_blocks, threads, matrices, discount, method, step):
    result = pickle.loads(
        threads(lambda: pickle.dumps(solve(matrices, discount, solvers.Settings(method))))
    )
    assert step in " ".join(result.route)
    assert_optimal(matrices, discount, result)


@pytest.mark.parametrize("criterion", ["average", "horizon 30"])
def test_other_criteria_agree_with_one_block(request, threads, criterion):
    model = mdpc.loads(criterion + QUEUE.replace("TOP", "30"))
    expected = mdpc.solve(model).start_value
    request.getfixturevalue("small_blocks")
    result = pickle.loads(threads(lambda: pickle.dumps(mdpc.solve(model).result)))
    assert result.start_value == pytest.approx(expected, abs=2e-6)


def test_only_a_banded_system_is_swept_in_many_blocks(small_blocks, monkeypatch):
    counts, divide = [], iterative._blocks_and_reach

    def noting(*given):
        counts.append(len((found := divide(*given))[0]))
        return found

    monkeypatch.setattr(iterative, "_blocks_and_reach", noting)
    solve(grid(40, DRIFTING), 0.99)
    assert max(counts) == 8
    counts.clear()
    solve(scattered(1600, 1, 4), 0.9, solvers.Settings("policy-iteration"))
    assert max(counts) == 2


@pytest.mark.parametrize("criterion", ["discount 0.8", "average", "horizon 5"])
def test_transitions_past_32_bits_widen_only_their_offsets(monkeypatch, tmp_path, criterion):
    text = criterion + QUEUE.replace("TOP", "2").replace("40", "7")
    narrow = mdpc.solve(mdpc.loads(text))
    monkeypatch.setattr("mdpc.matrices.MOST_INT32", 20)
    monkeypatch.setattr("mdpc.model.explorer._FIRST_ENTRIES", 16)
    wide = mdpc.solve(model := mdpc.loads(text))
    matrices = model.matrices()
    assert (matrices.indptr.dtype, matrices.indices.dtype) == (np.int64, np.int32)
    assert replace(wide, model=narrow.model).to_json(q=True) == narrow.to_json(q=True)
    chain = chain_of(matrices, np.ones(len(matrices.R))).matrices
    assert chain.indptr.tolist() == matrices.indptr.tolist()
    mdpc.export(model, tmp_path / "m.npz")
    assert mdpc.solve(mdpc.load(tmp_path / "m.npz")).start_value == narrow.start_value
