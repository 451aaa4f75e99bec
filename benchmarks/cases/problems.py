"""The models, and the job that each tool runs on one."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from benchmarks.jobs import Job, call, command

SUMMARY = "--summary --format json"

# Loads the libraries and kernels, so that a timed call holds only its own work.
WARM_UP = (
    "small = mdpc.load('models/grid.mdp', {'N': 60}); mdpc.solve(small); "
    "mdpc.solve(mdpc.load('models/machines.mdp', {'n': 8}))"
)

# The peers' methods; the number is of evaluation sweeps between improvements. QuantEcon's quickest
# is mpi, with 50 where values travel far and 20 elsewhere. mdpsolver's quickest is its first.
QUANTECON = [("mpi", 5), ("mpi", 20), ("mpi", 50), ("mpi", 100), ("pi", 0), ("vi", 0)]
MDPSOLVER = [
    ("mpi", "gs", 20),
    ("mpi", "gs", 100),
    ("mpi", "standard", 20),
    ("mpi", "standard", 100),
    ("pi", "standard", 100),
    ("vi", "gs", 100),
    ("vi", "standard", 100),
]


@dataclass(frozen=True)
class Problem:
    spec: str
    constants: dict[str, int] = field(default_factory=dict)
    discount: float | None = None  # in place of the file's
    formula: str = ""  # the same question about the PRISM twin
    needs: tuple[Job, ...] = ()

    @property
    def name(self) -> str:
        return Path(self.spec).stem

    @property
    def title(self) -> str:
        settings = [f"{name}={value:,}" for name, value in self.constants.items()]
        discount = [] if self.discount is None else [f"discount {self.discount}"]
        return ", ".join([self.name, *settings, *discount])

    @property
    def load(self) -> str:
        return f"mdpc.load({self.spec!r}, {self.constants}, discount={self.discount})"

    def at(self, discount: float | None = None, **constants: int) -> "Problem":
        discount = self.discount if discount is None else discount
        return replace(self, constants=self.constants | constants, discount=discount)

    def run(self, line: str, needs: tuple[Job, ...] = (), **fields) -> Job:
        """An mdpc command on this model; the options follow the command's name in `line`."""
        name, _, options = line.partition(" ")
        settings = [f"--set {name}={value}" for name, value in self.constants.items()]
        discount = [] if self.discount is None else [f"--discount {self.discount}"]
        words = ["mdpc", name, self.spec, *settings, *discount, options]
        return command(" ".join(words), needs=self.needs + needs, **fields)

    def solve(self, options: str = "", **fields) -> Job:
        return self.run(f"solve {options} {SUMMARY}", **fields)

    def call(self, expression: str, setup: str = "pass", **fields) -> Job:
        """A Python expression about `model`, which is already built."""
        built = f"{WARM_UP}; model = {self.load}; m = model.matrices(); {setup}"
        return call(expression, built, needs=self.needs, **fields)

    def build(self) -> Job:
        setup = "mdpc.load('specs/taxi.mdp').matrices()"
        return call(f"{self.load}.matrices()", setup, answer="result.n_states")

    def solve_alone(self, **fields) -> Job:
        return self.call("mdpc.solve(model)", answer="result.start_value", **fields)

    def storm_build(self) -> Job:
        setup = f"import stormpy; parsed = peers.storm_program(*{self._for_storm})"
        expression, answer = "stormpy.build_model(*parsed)", "result.nr_states"
        return call(expression, setup, answer, label="Storm", peer=True, needs=self.twin)

    def storm(self, unproved_method: str = "") -> Job:
        return storm(*self._for_storm, unproved_method, needs=self.twin)

    def storm_export(self) -> Job:
        expression = f"peers.storm_export(*{self._for_storm})"
        return call(expression, whole=True, label="Storm", peer=True, needs=self.twin)

    def quantecon(self, method: str, k: int) -> Job:
        warm_up = f"peers.quantecon(mdpc.to_quantecon(small), {method!r}, {k})"
        return self._array_peer(
            f"peers.quantecon(ddp, {method!r}, {k})", warm_up, f"QuantEcon ({method} {k})"
        )

    def mdpsolver(self, algorithm: str, update: str, k: int) -> Job:
        expression = f"peers.mdpsolver(lists, {algorithm!r}, {update!r}, {k})"
        setup = "lists = peers.mdpsolver_model(ddp)"
        return self._array_peer(expression, setup, f"mdpsolver ({algorithm} {update} {k})")

    def _array_peer(self, expression: str, setup: str, label: str) -> Job:
        setup, answer = (
            f"ddp = mdpc.to_quantecon(model); {setup}",
            "peers.start_value(model, result)",
        )
        return self.call(expression, setup, answer=answer, label=label, peer=True)

    @property
    def twin(self) -> tuple[Job, ...]:
        return (call(f"inputs.twin({self.twin_path!r}, {self.name!r}, {self.constants})"),)

    @property
    def twin_path(self) -> str:
        return f"{self.name},{self._assignments}.prism"

    @property
    def _assignments(self) -> str:
        return ",".join(f"{name}={value}" for name, value in self.constants.items())

    @property
    def _for_storm(self) -> tuple[str, str, str]:
        formula = self.formula.format(f"Cdiscount={self.discount}")
        if self.discount == 1:
            formula = self.formula.format('F "goal"')
        return self.twin_path, self._assignments, formula


def storm(path: str, constants: str, formula: str, unproved_method: str = "", **fields) -> Job:
    expression = f"peers.storm_solve{path, constants, formula, unproved_method}"
    label = "Storm" + f" ({unproved_method.lower().replace('_', ' ')})" * bool(unproved_method)
    return call(expression, answer="result", whole=True, label=label, peer=True, **fields)


def written(function: str, path: str, size: int) -> tuple[Job, ...]:
    return (call(f"inputs.{function}({path!r}, {size})"),)


def table(rows: int) -> Problem:
    path = f"table{rows}.mdp"
    return Problem(path, needs=written("random_table", path, rows))


def rules(actions: int) -> Problem:
    path = f"rules{actions}.mdp"
    return Problem(path, needs=written("many_actions", path, actions))


LEAST, MOST = "Rmin=? [{}]", "Rmax=? [{}]"

ROBOT = Problem("specs/recycling_robot.mdp")
TAXI = Problem("specs/taxi.mdp")
GRID = Problem("models/grid.mdp", {"N": 1000}, 0.999, LEAST)
TANDEM = Problem("models/tandem.mdp", {"K": 99}, 0.99, LEAST)
CHAIN = Problem("models/chain.mdp", {"N": 1_000_000}, 1, LEAST)
MACHINES = Problem("models/machines.mdp", {"n": 10}, 0.95)

PERISHABLE = Problem("specs/perishable.mdp", {"shelf_life": 6, "largest_order": 9}, 0.99, LEAST)
SAVINGS = Problem("specs/savings.mdp", {"asset_steps": 499, "wage_steps": 99}, 0.96, MOST)
QUEUE = Problem("specs/priority_queue.mdp", {"room": 999}, formula="Rmin=? [LRA]")
BATTERY = Problem(
    "specs/battery.mdp", {"hours": 8760, "capacity": 13, "levels": 8}, formula='Rmin=? [F "goal"]'
)
PIG = Problem("specs/pig.mdp", {"goal": 126, "enough": 20}, formula='Pmax=? [F "won"]')
