"""Live-variable analysis, which tells the enumerator what a frame must hold."""

from mdpc import ir
from mdpc.codegen.statements import loop_key
from mdpc.ir.visit import blocks_of, key_of, mentioned_in

Names = frozenset[str]


class Liveness:
    """The locals and `x'` that may still be read at each statement."""

    def __init__(self, body: ir.Body, at_end: Names) -> None:
        self._around_each: dict[int, tuple[Names, Names]] = {}
        self._at_loop: dict[int, Names] = {}
        self._before_block(body, at_end, frozenset())

    def before(self, statement: ir.Statement) -> Names:
        return self._around_each[id(statement)][0]

    def after(self, statement: ir.Statement) -> Names:
        return self._around_each[id(statement)][1]

    def _before_block(self, body: ir.Body, live: Names, at_break: Names) -> Names:
        for statement in reversed(body):
            live, after = self._before_one(statement, live, at_break), live
            self._around_each[id(statement)] = live, after
        return live

    def _before_one(self, node: ir.Statement, live: Names, at_break: Names) -> Names:
        match node:
            case ir.Assign(indices=()):
                return live - {key_of(node.target)} | mentioned_in(node.value)
            case ir.Draw():
                return live - {key_of(node.target)} | mentioned_in(*node.arguments)
            case ir.If() | ir.Chance():
                ways = (self._before_block(block, live, at_break) for block in blocks_of(node))
                return mentioned_in(*(arm.head for arm in node.arms)).union(*ways)
            case ir.While():
                return self._fixed_point(node, live | mentioned_in(node.condition), live)
            case ir.For():
                at_head = self._fixed_point(node, live | {loop_key(node)}, live)
                return at_head - {loop_key(node)} | mentioned_in(node.over)
            case ir.Break():
                return at_break
            case ir.Terminate() | ir.Choose():
                return mentioned_in(node)
            case _:
                return live | mentioned_in(node)

    def _fixed_point(self, loop: ir.For | ir.While, at_head: Names, after: Names) -> Names:
        # Live sets only grow, so the last fixed point is a valid start. This keeps nested loops
        # from taking exponential time.
        at_head |= self._at_loop.get(id(loop), frozenset())
        bound = {loop.variable.name} if isinstance(loop, ir.For) else set()
        while not (needed := self._before_block(loop.body, at_head, after) - bound) <= at_head:
            at_head |= needed
        self._at_loop[id(loop)] = at_head
        return at_head
