"""Uses the `mdpc` that is installed beside this Python, and compares it with known values."""

import json
import subprocess
import sys
from pathlib import Path

PROGRAMS = Path(sys.executable).parent

REGULATOR = """
discount 0.9
var x: real(-10, 10) = 2
action steer(u: real(-5, 5)) {
    noise ~ normal(0, 0.5)
    x' = clamp(x + u + noise, -10, 10)
    cost x ** 2 + 2 * u ** 2
}
"""
MACHINES = """
discount 0.9
var up[16]: bool = true
action run {
    for i in 0..15 { up'[i] ~ bernoulli(if up[i] then 0.9 else 0.4) }
    reward sum(up)
}
"""


def mdpc(command: str, spec: str = "") -> str:
    """Runs with no other program on PATH, so that a system's Graphviz cannot stand in."""
    call = ["env", f"PATH={PROGRAMS}", "mdpc", *command.split()]
    return subprocess.run(call, input=spec, stdout=subprocess.PIPE, text=True, check=True).stdout


def solves(kind: str, spec: str, value: float, tolerance: float) -> None:
    found = json.loads(mdpc("solve - --summary --format json", spec))["start_value"]
    print(f"{kind}: {found}, and {value} is known")
    assert abs(found - value) <= tolerance


# Searching while high and recharging when low gives V = 3 + 0.9 (0.8 V + 0.2 * 0.9 V).
robot = mdpc("examples recycling_robot")
solves("finite", robot, 3 / (1 - 0.72 - 0.162), 1e-6)

# The value is p x² + 0.9 p σ² / (1 - 0.9), where p solves Riccati's equation 0.9 p² - 0.7 p = 2.
p = (0.7 + (0.7**2 + 8 * 0.9) ** 0.5) / 1.8
solves("real", REGULATOR, p * (4 + 9 * 0.25), 0.012)

# Each machine is up at step t with probability 0.8 + 0.2 * 0.5ᵗ. The matrix has 2³² entries.
assert json.loads(mdpc("check - --format json", MACHINES))["operator"] == "factored"
solves("factored", MACHINES, 16 * (0.8 / 0.1 + 0.2 / 0.55), 1e-6)

mdpc("render - -o robot.svg", robot)
assert "recharge" in Path("robot.svg").read_text(encoding="utf-8")
