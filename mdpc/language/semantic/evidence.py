"""The observations behind an `estimated` table: the counts in `prob 3/20`, and each `sd`."""

import math
import re

import numpy as np

from mdpc import ir
from mdpc.diagnostics import Source, Span, error
from mdpc.language.syntax.bulk import Lines
from mdpc.language.syntax.lexer import pattern
from mdpc.language.syntax.tree import Tree
from mdpc.matrices import begins_pair


def evidence(source: Source, line: Tree, table: ir.Table, rows: Lines) -> ir.Evidence:
    """`line` is the declaration `estimated`."""
    text, number = source.text, pattern("NUMBER")
    if table.varying:
        raise error("the rows of an estimated table cannot read `step`", line.span)
    fraction = re.compile(rf"({number})\s*/\s*{number}").fullmatch
    counts = [
        float(found[1]) if (found := fraction(text, start, end)) else math.nan
        for start, end in rows.places[:, 0].tolist()
    ]
    spread, sds = re.compile(r"(?:\s+as\s+\w+)?\s*sd\s+(\S+)").match, np.zeros(len(counts))
    for row in np.flatnonzero(rows.places[:, 1, 1]).tolist():
        if found := spread(text, rows.places[row, 1, 1], rows.place[row, 1]):
            if not re.fullmatch(number, found[1]) or not math.isfinite(float(found[1])):
                raise error("`sd` takes a number of 0 or more", Span(source, *found.span(1)))
            sds[row] = float(found[1])
    if np.isnan(counts).all():
        hint = "write the counts as fractions: `prob 3/20` is 3 of 20 observations"
        raise error("this table has no counts", line.span, hint)
    begins = begins_pair(table.state, table.action)
    totals = np.add.reduceat(counts, np.flatnonzero(begins))[np.cumsum(begins) - 1]
    is_wrong = (totals < 1) | (abs(table.probability * totals - counts) > 1e-6 * totals)
    for row in np.flatnonzero(is_wrong)[:1]:
        message = "the fractions of a state and action need one denominator, of at least 1"
        hint = "in an estimated table, it is the number of observations"
        raise error(message, Span(source, *rows.places[row, 0].tolist()), hint)
    columns = {name: getattr(table, name) for name in ("state", "action", "target")}
    columns |= {"probability": table.probability, "reward": table.reward}
    return ir.Evidence(**columns, count=np.array(counts), sd=sds, span=line.span)
