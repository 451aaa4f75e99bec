"""Every case, in the order of the page."""

from benchmarks.cases import (
    commands,
    data,
    decisions,
    everyday,
    features,
    functions,
    learning,
    planning,
    real,
    structure,
)

GROUPS = [
    *planning.GROUPS,
    *structure.GROUPS,
    *real.GROUPS,
    *decisions.GROUPS,
    *learning.GROUPS,
    *everyday.GROUPS,
    *commands.GROUPS,
    *features.GROUPS,
    *data.GROUPS,
    *functions.GROUPS,
]
