import random
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from scipy import io, sparse

import mdpc
from mdpc import limits

S, A, T = 4, 3, 5
rng = np.random.default_rng(0)
PS = (
    rng.dirichlet(np.ones(S), (T, S, A)) * (rng.random((T, S, A, S)) < 0.7)
    + 0.1 * np.eye(S)[:, None]
)
PS /= PS.sum(-1, keepdims=True)
RS, FINAL = rng.normal(size=(T, S, A, S)), rng.normal(size=S)
P, R = PS[0], RS[0]
MEAN = (P * R).sum(-1)


def induction(moves, rewards, final, discount=1.0):
    for p, r in zip(moves[::-1], rewards[::-1], strict=True):
        final = (r + discount * p @ final).max(1)
    return final


VALUES = induction([P] * 300, [MEAN] * 300, np.zeros(S), 0.9)
BY_PERIOD = induction(PS, (PS * RS).sum(-1), FINAL)


def by_action(array):
    return array.swapaxes(0, 1).reshape(S * A, -1)


@pytest.mark.parametrize(
    ("moves", "rewards", "layout"),
    [
        (P, R, None),
        (P.swapaxes(1, 2), R.swapaxes(1, 2), None),
        (P.swapaxes(1, 2), MEAN, "matlab"),
        (P.reshape(-1, S), MEAN, "SA,S"),
        (sparse.csr_matrix(P.reshape(-1, S)), R.reshape(-1, S), "SA,S"),
        (by_action(P), by_action(MEAN).ravel(), "AS,S"),
        (sparse.coo_array(by_action(P)), MEAN, "AS,S"),
    ],
)
def test_layouts(moves, rewards, layout):
    values = mdpc.solve(mdpc.from_arrays(moves, rewards, 0.9, layout=layout)).values
    np.testing.assert_allclose(values, VALUES, atol=1e-5)


@pytest.mark.parametrize(
    ("moves", "rewards", "options", "expected"),
    [
        (PS, RS, {}, BY_PERIOD),
        (list(PS), (PS * RS).sum(-1), {}, BY_PERIOD),
        (PS.transpose(1, 3, 2, 0), RS.transpose(1, 3, 2, 0), {"states": "wxyz"}, BY_PERIOD),
        (
            [[sparse.csr_array(p[:, a]) for a in range(A)] for p in PS],
            (PS * RS).sum(-1),
            {},
            BY_PERIOD,
        ),
        (PS, MEAN, {"discount": 0.5}, induction(PS, [MEAN] * T, FINAL, 0.5)),
        (P, RS[..., 0], {"horizon": T}, induction([P] * T, RS[..., 0], FINAL)),
        (P, R, {"horizon": 2}, induction([P] * 2, [MEAN] * 2, FINAL)),
    ],
)
def test_periods_and_final_values(moves, rewards, options, expected, tmp_path):
    model = mdpc.from_arrays(moves, rewards, final=FINAL, **options)
    mdpc.export(model, tmp_path / "kept.npz")
    for each in (model, mdpc.load(tmp_path / "kept.npz")):
        np.testing.assert_allclose(mdpc.solve(each).values[0], expected)


def test_periods_are_simulated():
    played = mdpc.simulate(
        mdpc.from_arrays(PS, RS, final=FINAL), "optimal", episodes=20_000, seed=0
    )
    assert abs(played.mean_return - BY_PERIOD.mean()) < 4 * played.standard_error


@pytest.mark.parametrize(
    ("moves", "rewards", "options", "words"),
    [
        (P.reshape(-1, S), MEAN, {"discount": 0.9}, "does not tell states from actions"),
        (P, MEAN, {"discount": 0.9, "layout": "ASS"}, "not the layout ASS"),
        (P, MEAN, {"discount": 0.9, "final": FINAL}, "need a horizon"),
        (PS, RS, {"horizon": 9}, "5 periods"),
        (P.swapaxes(1, 2), R.swapaxes(1, 2), {"horizon": S}, "may or may not be time"),
        (PS, np.where(np.arange(T * S * A).reshape(T, S, A), 0, -np.inf), {}, "other available"),
        ({0: {0: [(1.0, 5, 0, False)]}}, None, {"discount": 0.9}, "numbered from 0"),
        ({0: [1]}, None, {"discount": 0.9}, "not a table"),
    ],
)
def test_faults(moves, rewards, options, words):
    with pytest.raises(mdpc.SpecError, match=words):
        mdpc.from_arrays(moves, rewards, **options)


def test_an_environment_and_its_table():
    """Without slipping, the goal is six moves from the start."""
    env = gymnasium.make("FrozenLake-v1", is_slippery=False)
    assert mdpc.solve(mdpc.from_arrays(env, discount=0.9)).start_value == pytest.approx(0.9**5)
    solution = mdpc.solve(mdpc.from_arrays(env.unwrapped.P, discount=0.9))
    assert solution.values[0] == pytest.approx(0.9**5)


def save_files():
    np.savez_compressed("a.npz", tx_mat=P, r_mat=R, gamma=0.9, other=[1])
    np.savez("odd.npz", x=P, y=-MEAN)
    np.savez("periods.npz", P=PS, R=RS, final=FINAL)
    np.savez("final.npz", P=P, R=R, final=FINAL)
    cells = np.empty((1, A), object)
    cells[0] = [sparse.csc_array(P[:, a]) for a in range(A)]
    io.savemat("cells.mat", {"P": cells, "R": MEAN, "discount": 0.9})
    io.savemat("a.mat", {"P": P.swapaxes(1, 2), "R": MEAN, "discount": 0.9}, do_compression=True)
    sparse.save_npz("stacked.npz", sparse.csr_array(P.reshape(-1, S)))
    np.save("P.npy", P)
    np.save("R.npy", MEAN)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("a.npz -o m.mdp", VALUES),
        ("a.mat -o m.mdp", VALUES),
        ("cells.mat -o m.npz", VALUES),
        ("odd.npz --arrays P=x,cost=y --discount 0.9 -o m.mdp", -VALUES),
        ("P.npy --arrays R=R.npy --discount 0.9 -o m.mdp", VALUES),
        ("stacked.npz --arrays R=a.mat:R --layout SA,S --discount 0.9 -o m.mdp", VALUES),
        ("periods.npz -o m.npz", BY_PERIOD),
        ("final.npz --horizon 1 -o m.mdp", induction([P], [MEAN], FINAL)),
    ],
)
def test_files(cli, command, expected):
    save_files()
    assert cli("import", *command.split()).err == ""
    solution = mdpc.solve(mdpc.load(command.split()[-1]))
    assert solution.start_value == pytest.approx(expected.mean(), abs=1e-5)


def test_a_file_is_solved_and_its_policy_evaluated_without_an_import(cli):
    policy = rng.dirichlet(np.ones(A), S)
    np.savez("a.npz", P=P, R=R, habit=policy)
    done = cli(
        "evaluate", "a.npz", "--discount", 0.9, "--policy", "a.npz:habit", "--format", "json"
    )
    chain = np.einsum("sa,sat->st", policy, P)
    values = np.linalg.solve(np.eye(S) - 0.9 * chain, (policy * MEAN).sum(1))
    assert done.json["start_value"] == pytest.approx(values.mean())
    with pytest.raises(mdpc.SpecError, match="no distribution"):
        mdpc.evaluate(mdpc.load("a.npz", discount=0.9), policy * 0)


def test_pickles_and_large_files_are_refused(cli, monkeypatch):
    np.savez("a.npz", P=np.array([{}]), R=MEAN)
    assert "pickled" in cli("solve", "a.npz", "--discount", 0.9).err
    monkeypatch.setattr(limits, "ARRAY_BYTES", 10)
    assert "limit" in cli("solve", "a.npz", "--discount", 0.9).err


def test_a_matlab_file_that_crashes_its_reader_is_refused(cli):
    io.savemat("a.mat", {"P": P})
    data = bytearray(Path("a.mat").read_bytes())
    data[-P.nbytes - 8] = 0  # the type of its numbers
    Path("a.mat").write_bytes(data)
    assert "cannot read a.mat" in cli("solve", "a.mat").err


@pytest.mark.filterwarnings("ignore")
def test_damaged_files_are_read_or_refused(cli):
    save_files()
    chance, statuses = random.Random(0), set()
    for name in ["a.npz", "P.npy", "stacked.npz"] * 20 + ["cells.mat"]:
        data = bytearray(Path(name).read_bytes())
        data[chance.randrange(len(data))] = chance.randrange(256)
        Path(f"bad_{name}").write_bytes(data[: chance.choice([None, None, len(data) // 2])])
        statuses.add(cli("import", f"bad_{name}", "--arrays", "R=R.npy", "--discount", 0.9).status)
    assert statuses == {0, 1}
