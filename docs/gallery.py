"""Writes gallery.md and its pictures: `python docs/gallery.py`."""

import shlex
import sys
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

from mdpc.cli.app import run

DOCS = Path(__file__).parent
SPECS = DOCS.parent / "specs"

# Each spec gets `plot`, unless it is listed here with its commands.
COMMANDS = {
    "recycling_robot": [
        "render --policy optimal",
        "render --backup low --policy optimal --theme dark",
    ],
    "student": ["render --policy optimal"],
    "bandit": ["render --policy optimal"],
    "forest": ["render --policy optimal"],
    "random_walk": ["render --policy optimal"],
    "river_swim": ["render --policy optimal"],
    "short_corridor": ["render --policy optimal"],
    "maximisation_bias": ["render --policy optimal"],
    "baird": ["render"],
    "blocking_maze": ["play --set change=15 --horizon 40"],
    "racetrack": ["plot --where 'north==1 and east==1'", "play"],
    "maze": ["plot", "solve --summary --animate"],
    "frozen_lake": ["plot", "play --seed 1 --fps 8"],
    "cliff_walking": ["plot", "play"],
    "deep_sea": ["play"],
    "cartpole": ["plot --x angle --y spin", "play --max-steps 100"],
    "mountain_car": ["plot", "play"],
    "pendulum": ["plot", "play --max-steps 80"],
    "mountain_car_continuous": ["plot --where position<0.45"],
    "acrobot": ["play"],
    "taxi": ["plot --where 'passenger==0 and destination==3'", "play"],
    "tic_tac_toe": ["play --fps 1"],
    "put_option": ["plot --where '25 <= price and price <= 55'"],
    "job_search": ["plot --where 'wage <= 50'"],
    "savings": ["plot --x assets"],
    "pig": ["plot --set goal=60 --set enough=20 --where theirs==0"],
    "gambler": ["plot", "solve --summary --plot"],
    "world_4x3": [
        "plot",
        "render --around x=3,y=2 --policy optimal",
        "render --backup x=3,y=1 --method td --seed 1",
        "render --backup x=3,y=1 --method sarsa --n 2",
        "render --backup x=3,y=1 --method q-learning --seed 1",
        "render --backup x=3,y=2 --method monte-carlo --policy optimal",
    ],
}
FIRST = ["recycling_robot", "student", "world_4x3", "gambler", "car_rental", "blackjack"]

HEADING = """# Gallery

Every shipped spec, with the command that draws it. `mdpc examples NAME` prints its text.
[Drawing](drawing.md) explains the options.
`python docs/gallery.py` writes this page and its pictures.
"""


def pictures(spec: Path) -> dict[str, list[str]]:
    """Each picture's name, and the arguments that come before that name."""
    found = {}
    for count, line in enumerate(COMMANDS.get(spec.stem, ["plot"]), 1):
        command, *options = shlex.split(line)
        ending = ".gif" if command == "play" or "--animate" in options else ".svg"
        name = spec.stem + f"_{count}" * (count > 1) + ending
        found[name] = [command, f"specs/{spec.name}", *options, *["-o"] * (command != "solve")]
    return found


def page() -> str:
    parts = [HEADING]
    for spec in in_order():
        about = spec.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")
        parts.append(f"## {spec.stem}\n\n{about}\n")
        for name, arguments in pictures(spec).items():
            parts.append(f"`mdpc {shlex.join([*arguments, name])}`\n")
            parts.append(f"![{spec.stem}](pictures/{name})\n")
    return "\n".join(parts)


def in_order() -> list[Path]:
    first = [SPECS / f"{name}.mdp" for name in FIRST]
    return first + sorted(set(SPECS.glob("*.mdp")) - set(first))


def draw(folder: Path, ending: str = ".svg") -> None:
    """`ending` is that of the still pictures."""
    folder.mkdir(exist_ok=True)
    for spec in in_order():
        for name, (command, _, *options) in pictures(spec).items():
            with redirect_stdout(StringIO()):  # `solve` also prints its table
                failed = run(
                    [command, str(spec), *options, str(folder / name.replace(".svg", ending))]
                )
            if failed:
                sys.exit(f"could not draw {name}")


if __name__ == "__main__":
    draw(DOCS / "pictures")
    (DOCS / "gallery.md").write_text(page(), encoding="utf-8")
