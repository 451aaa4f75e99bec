"""Each kind of input, made from a seed and taken through mdpc in the current folder.

A kind is a generator. It reads its input, yields, and then compiles and solves.
"""

import io
import json
import warnings
from contextlib import redirect_stderr, redirect_stdout, suppress
from functools import cache, partial
from pathlib import Path
from random import Random
from unittest.mock import patch

import numpy as np
import pytest
from scipy import sparse

import mdpc
from mdpc.analysis.inputs.data import read_constants
from mdpc.analysis.policy_io import as_policy
from mdpc.cli.app import run
from mdpc.solvers import checkpoint
from tests.fuzzing.mutation import damaged, mutated_arrays, mutated_text

SAMPLES = {
    path.stem: path.read_text(encoding="utf-8")
    for path in sorted(Path(__file__).with_name("samples").iterdir())
}
SPECS = [text for text in SAMPLES.values() if "policy own" in text]
_ANY_SPEC = [
    "check", "evaluate --policy own", "explain --where true",
    "simulate --policy own --episodes 5 --max-steps 20",
]  # fmt: skip
_SOLVING = ["solve", "solve --q --format json"]
# The commands that each kind of spec is given to, besides those above.
COMMANDS = {
    "real": ["solve --tolerance 0.1", "solve --q --format json --tolerance 0.1"],
    "distributions": [*_SOLVING, "solve --operator factored", "risk --episodes 100 --max-steps 20"],
    "amounts": [*_SOLVING, "solve --rule", "solve --temperature 0.5", "occupancy --long-run"],
    "constraints": [*_SOLVING, "solve --frontier risk", "solve --frontier lost"],
    "race": [*_SOLVING, "solve --temperature 1", "evaluate --policy own --measure x"],
    "uncertain": ["solve", "sweep --sample 9 --jobs 1", "sweep --sample 9 --policy own --jobs 1"],
    "views": ["play --max-steps 1 --policy own -o out.gif", "plot -o out.svg"],
    "features": ["learn --steps 200", "learn --steps 200 --method sarsa --tilings 2"],
}
_TABLES = {
    "0.5": "rate\n0.25\n",
    "[1, 2]": "Prices,\n\nprice\n1.5\n2\n4\n",
    "[[1, 2]]": ";a;b\nlow;1,5;2\nhigh;3;4\n",
    "{60: 0.5}": "age,lx,c\n60,1000,0.05\n61,950,6%\n",
    "{left: [1]}": "way,0,1\nLEFT,1,2\nright,3,4\n",
    '{"a": {left: 1}}': "from\tway\tn\na\tleft\t3\na\tright\t1\nb\tleft\t2\n",
    '[{"a": true}]': "a,b\nyes,no\ntrue,false\n",
}
_PROPERTIES = ["R=? [ S ]", 'S=? [ "full" ]', 'R{"wait"}=? [ F "full" ]', 'P=? [ up U "full" ]']


def sample(random, kind):
    return random.choice([text for name, text in SAMPLES.items() if name.startswith(kind)])


def written(name, text):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def command(line, name):
    """A refusal must have its message, and a sweep must not have caught an exception."""
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as said:
        status = run([*line.split(), name, "--max-states", "2000"])
    assert "internal error" not in out.getvalue() + said.getvalue(), said.getvalue()
    assert status == 0 or ": error: " in said.getvalue(), said.getvalue()
    if status:
        raise mdpc.SpecError(mdpc.Diagnostic("error", said.getvalue()))


def spec(kind, random):
    mdpc.load(written("in.mdp", mutated_text(random, sample(random, kind), SPECS)))
    yield
    command(random.choice(_ANY_SPEC + COMMANDS[kind] * 2), "in.mdp")


def imported(name, **options):
    """What an import writes must be a valid spec."""
    text = mdpc.import_model(name, **options, warn=lambda _: None)
    try:
        mdpc.load(written("out.mdp", text))
    except mdpc.SpecError as fault:
        raise AssertionError(f"the import wrote a faulty spec: {fault}") from None
    yield
    command("solve", "out.mdp")


def logs(random):
    name = written("in.csv", mutated_text(random, sample(random, "logs")))
    options = random.choice([{}, {}, {"prior": 0.5}, {"terminal": ["severe"]}])
    return imported(name, kind="log", discount=0.9, **options)


def cassandra(random):
    name = written("in.pomdp", mutated_text(random, sample(random, "cassandra")))
    return imported(name, ignore_observations=True)


def ctmc(random):
    parts = [sample(random, "ctmc"), random.choice(_PROPERTIES)]
    changed = random.random() < 0.2
    parts[changed] = mutated_text(random, parts[changed])
    return imported(written("in.sm", parts[0]), property=parts[1])


def tables(random):
    value, text = random.choice([*_TABLES.items()])
    text = mutated_text(random, text, _TABLES.values())
    constants = read_constants([f"c={written('in.csv', text)}" + ":age,c" * ("lx" in text)])
    rules = "discount 0.5\nenum Way = left, right\naction a { reward len([c, c]) }"
    model = mdpc.loads(f"const c = {value}\n{rules}", constants)
    yield
    mdpc.export(model, "out.npz")
    assert mdpc.solve(mdpc.load("out.npz")).start_value == pytest.approx(4)


def _archive(random, arrays):
    """The arrays as a file, with a change to them or to its bytes."""
    is_damaged, file = random.random() < 0.25, io.BytesIO()
    save = random.choice([np.savez, np.savez_compressed])
    save(file, **(arrays if is_damaged else mutated_arrays(random, arrays)))
    return damaged(random, file.getvalue()) if is_damaged else file.getvalue()


def arrays(random):
    P, R = np.array([[[0.5, 0.5, 0], [0, 1, 0], [0.25, 0, 0.75]], np.eye(3)]), np.arange(6.0)
    pairs = {"s_indices": [0, 1, 2] * 2, "a_indices": [0, 0, 0, 1, 1, 1], "R": R, "beta": 0.9}
    if random.random() < 0.2:
        rows = sparse.csr_array(P.reshape(6, 3))
        parts = {name: getattr(rows, name) for name in ("data", "indices", "indptr", "shape")}
        written("P.npz", _archive(random, parts | {"format": b"csr"}))
        np.savez("in.npz", **pairs)
        yield from imported("in.npz", arrays={"P": "P.npz"})
        return
    chosen = random.choice([
        {"P": P, "R": R.reshape(3, 2), "gamma": 0.9, "d_0": [0.5, 0.5, 0]},
        {"T": P.transpose(1, 0, 2), "cost": P.transpose(1, 0, 2), "discount": 0.5},
        {"P": [P] * 4, "R": [R.reshape(3, 2)] * 4, "final": R[:3]},
        {"Q": P.reshape(6, 3), **pairs},
    ])  # fmt: skip
    mdpc.load(written("in.npz", _archive(random, chosen)))
    yield
    command(random.choice(["solve", "simulate --episodes 5 --max-steps 20"]), "in.npz")


@cache
def _compiled(name):
    P = np.full((2, 2, 3, 3), 1 / 3)
    model = mdpc.loads(SAMPLES[name]) if name in SAMPLES else None
    if not model:
        periods = {"final": [1, 2, 3]} if name == "periods" else {"discount": 0.9}
        P = P if name == "periods" else P[0]
        model = mdpc.from_arrays(P, P, states=["a", "b", "c"], **periods)
    mdpc.export(model, "out.npz")
    with np.load("out.npz") as stored:
        return dict(stored)


def npz(random):
    names = ["arrays", "arrays", "periods", "distributions.2", "real.1", "race.1", "uncertain.2"]
    stored = _compiled(random.choice(names))
    if random.random() < 0.4:
        header = json.loads(stored["header"].item())
        if random.random() < 0.5:
            header["origin"] = None
        np.savez("in.npz", **stored | {"header": mutated_text(random, json.dumps(header)).encode()})
    else:
        written("in.npz", _archive(random, stored))
    mdpc.load("in.npz")
    yield
    command(
        random.choice(["solve", "explain --where true", "simulate --episodes 5 --max-steps 20"]),
        "in.npz",
    )


@cache
def _solved(name, form):
    model = mdpc.loads(SAMPLES[name], temperature=0.5 if name == "amounts.1" else None)
    return model, mdpc.solve(model).report().text(form)


def policies(name, random):
    form = random.choice(["csv", "json"])
    model, text = _solved(random.choice(name), form)
    policy = as_policy(model, written(f"in.{form}", mutated_text(random, text)))
    yield
    if random.random() < 0.5:
        mdpc.evaluate(model, policy).to_json()
    else:
        mdpc.simulate(model, policy, episodes=5, max_steps=20).to_json()


@cache
def _interrupted(criterion):
    """A model, its value, the checkpoint of the end of its solve, and that one's identity."""
    model = mdpc.loads(SAMPLES["features.1"].replace("discount 0.9", criterion))
    saving = {"SECONDS_APART": 0, "WORK_FOR_A_SAVE": 0}
    with patch.multiple(checkpoint, **saving), patch.object(Path, "unlink"):
        value = mdpc.solve(model, "value-iteration", checkpoint="whole").start_value
    with np.load("whole") as stored:
        identity = str(stored["mdpc checkpoint"])
    data = Path("whole").read_bytes()
    Path("whole").unlink()
    return model, value, data, identity


def checkpoints(random):
    model, value, data, identity = _interrupted(random.choice(["discount 0.9", "horizon 9"]))
    data = damaged(random, data)
    with checkpoint.kept_in(written("saved", data), lambda: identity):
        pass
    yield
    resumed = mdpc.solve(model, "value-iteration", checkpoint=written("saved", data))
    assert resumed.start_value == pytest.approx(value, abs=2e-6)


KINDS = {
    **{kind: partial(spec, kind) for kind in COMMANDS},
    **{kind.__name__: kind for kind in (logs, tables, cassandra, ctmc, arrays, npz, checkpoints)},
    "real-policies": partial(policies, ["real.1", "real.2"]),
    "randomised-policies": partial(policies, ["constraints.1", "amounts.1"]),
}
DEPTHS = ("refused", "read", "refused later", "solved")


def depth_reached(kind, seed, share):
    """Of the inputs that are read, that share goes on. Any exception or warning is a fault."""
    random, depth = Random(f"{kind} {seed}"), "refused"
    goes_on = random.random() < share
    with warnings.catch_warnings(action="error"), suppress(StopIteration):
        try:
            next(stages := KINDS[kind](random))
            depth = "read"
            if goes_on:
                depth = "solved"
                next(stages)
        except mdpc.SpecError as fault:
            assert any(": error: " in str(each) for each in fault.diagnostics)
            return "refused later" if depth == "solved" else "refused"
    return depth
