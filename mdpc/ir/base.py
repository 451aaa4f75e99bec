"""What all IR nodes share."""

from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, GetPydanticSchema, InstanceOf
from pydantic_core import core_schema

from mdpc.diagnostics import Span

# `InstanceOf` would build a schema of the span's fields for each class, only to discard it.
Place = Annotated[Span, GetPydanticSchema(lambda *_: core_schema.is_instance_schema(Span))]
Column = Annotated[np.ndarray, InstanceOf()]
SPAN_COLUMN = np.dtype([("start", np.int32), ("end", np.int32)])  # spans, as offsets in the source


class Node(BaseModel):
    # Validators are built on first use, which keeps the start of a command quick.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def branches(self) -> list[tuple[str, Any]]:
        """The fields that hold a node or a tuple of nodes, apart from the type."""
        return [
            (name, value)
            for name, value in self.__dict__.items()
            if isinstance(value[0] if type(value) is tuple and value else value, Node)
            and name != "type"
        ]

    def children(self) -> list["Node"]:
        found: list[Node] = []
        for _, value in self.branches():
            found += value if type(value) is tuple else (value,)
        return found

    def walk(self, leaves: Any = ()) -> Iterator["Node"]:
        """Yields this node and its descendants, but not their types or the parts of `leaves`."""
        pending: list[Node] = [self]
        while pending:
            yield (node := pending.pop())
            if not isinstance(node, leaves):
                pending += node.children()


def to_json(value: Any, *, spans: bool = True) -> Any:
    """A node as plain data, each object tagged with its kind."""
    match value:
        case Node():
            fields = {name: to_json(field, spans=spans) for name, field in value}
            return {"node": type(value).__name__, **fields}
        case Span():
            return str(value) if spans else None
        case np.ndarray():
            return value.tolist() if spans or value.dtype != SPAN_COLUMN else None
        case tuple():
            return [to_json(item, spans=spans) for item in value]
        case _:
            return value
