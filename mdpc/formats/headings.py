"""Tells the columns of a CSV file of transitions, or of a log, by their headings."""

import re
from collections.abc import Collection, Mapping

from mdpc.diagnostics import error
from mdpc.reports.csv_reader import CsvTable

# The usual other headings of each column, as `simplified` leaves them.
SYNONYMS = {
    "state": "s from fromstate statefrom idstatefrom currentstate source sourcestate origin",
    "action": "a idaction decision",
    "next": "nextstate to tostate stateto idstateto newstate target targetstate destination "
    "successor s' s2 sprime snext nexts",
    "probability": "p pr prob proba transitionprob transitionprobability",
    "reward": "r rewards",
    "cost": "costs",
    "done": "isdone terminal isterminal terminated",
}


def meanings_of(synonyms: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
    """The column that each simplified heading stands for."""
    for name in given.keys() - synonyms.keys():
        raise error(f"unknown column {name!r}", hint=f"the columns are {', '.join(synonyms)}")
    meanings = {word: name for name, words in synonyms.items() for word in (name, *words.split())}
    return meanings | {simplified(heading): name for name, heading in given.items()}


def index_of(table: CsvTable, heading: str) -> int:
    if (index := table.find(heading.strip())) is None:
        raise error(f"no column is called {heading}", table.header)
    return index


def usual_columns(
    table: CsvTable, synonyms: Mapping[str, str], known: Collection[str], taken: Collection[int]
) -> dict[str, int]:
    """The columns that are not `known` yet and have a usual heading."""
    settled = {*known, *("reward", "cost") * ("reward" in known or "cost" in known)}
    free = {i: simplified(h) for i, h in enumerate(table.headings) if i not in taken}
    indices = {}
    for name in (name for name in synonyms if name not in settled):
        found = [i for i, word in free.items() if word == name]
        found = found or [i for i, word in free.items() if word in synonyms[name].split()]
        if len(found) > 1:
            both = " and ".join(table.headings[index] for index in found)
            raise error(f"{both} could each be the column {name}", table.header, naming_hint(name))
        if found:
            indices[name] = found[0]
    return indices


def check_amounts(table: CsvTable, found: Collection[str], has_others: bool) -> None:
    """A column that has no known meaning may hold the rewards."""
    if "reward" in found and "cost" in found:
        hint = "pick one, with --columns reward=HEADING or --columns cost=HEADING"
        raise error("a model has either rewards or costs, not both", table.header, hint)
    if has_others and "reward" not in found and "cost" not in found:
        raise error("no column is called reward or cost", table.header, naming_hint("reward"))


def naming_hint(name: str) -> str:
    return f"say which it is, with --columns {name}=HEADING"


def simplified(heading: str) -> str:
    """The heading without letter case, spacing, punctuation, or a unit in brackets."""
    return re.sub(r"(?<=.)[(\[].*|[^\w']|_", "", heading.casefold().replace("\u2019", "'"))
