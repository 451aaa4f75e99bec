"""Inputs that are too large or too repetitive to keep. Each is written into the work folder."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

DISCOUNT = 0.95
ACTIONS, OUTCOMES = 2, 2
ROWS_A_STATE = ACTIONS * OUTCOMES


def twin(path: str, name: str, constants: dict[str, int]) -> None:
    """PRISM has no parameters: a line that ends `// $ in 0..LAST` stands for one line a value."""

    def repeated(match: re.Match) -> str:
        line, last = match[1], int(constants.get(match[2], match[2]))
        return "\n".join(line.replace("$", str(value)) for value in range(last + 1))

    template = Path("models", f"{name}.prism").read_text()
    Path(path).write_text(re.sub(r"(?m)^(.*)// \$ in 0\.\.(\w+)$", repeated, template))


def random_table(path: str, rows: int) -> None:
    """One random sparse model, in the format that the extension names."""
    writers = {".mdp": _table, ".drn": _drn, ".csv": _csv, ".pomdp": _cassandra}
    states = rows // ROWS_A_STATE
    _write(path, writers[Path(path).suffix](states, _choices(states)))


def random_log(path: str, rows: int) -> None:
    """Steps among 200 states, each with a cost of its own."""
    import numpy as np

    random = np.random.default_rng(0)
    state, action = random.integers(200, size=rows), random.integers(3, size=rows)
    columns = (
        state,
        action,
        (state + random.integers(9, size=rows)) % 200,
        random.normal(10, 3, rows),
    )
    steps = map("s{},a{},s{},{:.5f}".format, *(column.tolist() for column in columns))
    _write(path, chain(["state,action,next,cost"], steps))


def demand_table(path: str, rows: int) -> None:
    """A map of maps for `--data`, and beside it a spec that reads one."""
    _write(path, chain(["site,day,demand"], (f"{i // 50},{i % 50},{i % 7}.5" for i in range(rows))))
    rules = "const demand = {0: {0: 0.5}}", "action sell { reward demand[0][0] }"
    _write("demand.mdp", [f"discount {DISCOUNT}", *rules])


def dense_arrays(path: str, states: int) -> None:
    import numpy as np

    random = np.random.default_rng(0)
    moves = random.dirichlet(np.ones(states), (ACTIONS, states))
    np.savez(path, P=moves, R=random.random((states, ACTIONS)), gamma=DISCOUNT)


def switches(path: str, count: int) -> None:
    """A PRISM `ctmc` with a module for each switch, which comes on only after the one before."""
    modules = (
        f"module m{i} x{i} : bool; [] !x{i}{f' & x{i - 1}' * (i > 0)} -> 2 : (x{i}' = true); "
        f"[] x{i} -> 1 : (x{i}' = false); endmodule"
        for i in range(count)
    )
    _write(path, ["ctmc", *modules, "rewards x0 : 1; endrewards"])


def many_actions(path: str, actions: int) -> None:
    """A long file of rules, with a guarded action a line and only 100 states."""
    rules = (
        f"action a{i} when x % 7 == {i % 7} "
        f"{{ reward {i % 13}; x' ~ {{(x + {i}) % 100: 0.5, (3 * x + 1) % 100: 0.5}} }}"
        for i in range(actions)
    )
    _write(path, [f"discount {DISCOUNT}", "var x: 0..99 = 0", *rules])


Choice = tuple[int, int, int, list[tuple[int, float]]]  # state, action, reward, outcomes


def _choices(states: int) -> Iterator[Choice]:
    import numpy as np

    random, pairs = np.random.default_rng(0), states * ACTIONS
    first = random.integers(states, size=pairs)
    second = (first + random.integers(1, states, size=pairs)) % states
    columns = first, second, random.integers(1, 100, size=pairs), random.integers(10, size=pairs)
    for pair, (one, other, percent, reward) in enumerate(np.transpose(columns).tolist()):
        outcomes = sorted([(one, percent / 100), (other, (100 - percent) / 100)])
        yield *divmod(pair, ACTIONS), reward, outcomes


def _table(states: int, choices: Iterable[Choice]) -> Iterator[str]:
    yield f"discount {DISCOUNT}\nstart s0"
    yield "states " + ", ".join(f"s{state}" for state in range(states))
    yield "actions " + ", ".join(f"a{action}" for action in range(ACTIONS))
    for state, action, reward, outcomes in choices:
        yield from (f"s{state}, a{action} -> s{to} prob {p} reward {reward}" for to, p in outcomes)


def _csv(states: int, choices: Iterable[Choice]) -> Iterator[str]:
    yield "state,action,next,probability,reward"
    for state, action, reward, outcomes in choices:
        yield from (f"s{state},a{action},s{to},{p},{reward}" for to, p in outcomes)


def _cassandra(states: int, choices: Iterable[Choice]) -> Iterator[str]:
    yield f"discount: {DISCOUNT}\nvalues: reward\nstates: {states}\nactions: {ACTIONS}\nstart: 0"
    for state, action, reward, outcomes in choices:
        yield from (f"T: {action} : {state} : {to} {p}" for to, p in outcomes)
        yield f"R: {action} : {state} : * : * {reward}"


def _drn(states: int, choices: Iterable[Choice]) -> Iterator[str]:
    yield "@type: MDP\n@parameters\n\n@reward_models\nreward"
    yield f"@nr_states\n{states}\n@nr_choices\n{states * ACTIONS}\n@model"
    for state, action, reward, outcomes in choices:
        if action == 0:
            yield f"state {state} [0]" + " init" * (state == 0)
        yield f"\taction {action} [{reward}]"
        yield from (f"\t\t{to} : {p}" for to, p in outcomes)


def _write(path: str, lines: Iterable[str]) -> None:
    if not Path(path).exists():
        Path(path).write_text("\n".join(lines) + "\n")
