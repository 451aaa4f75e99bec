"""Tiered compilation: a routine is compiled quickly at first, and optimised once that pays."""

import threading
import time
from typing import Any

from llvmlite import binding

from mdpc.cores import cores
from mdpc.jit import llvm

_LONGEST_OPTIMISED = 2_000_000  # characters of LLVM IR; the optimiser's time outgrows the text
_BREAK_EVEN = 5  # optimise once a routine has run this many times as long as it took to compile


class Compiled:
    """`call` is the fastest code so far. Earlier values of it remain valid."""

    def __init__(self, text: str, prototype: Any, optimise: int) -> None:
        """`optimise` is the first level, as `llvm.object_code` takes it."""
        self._text, self._prototype = text, prototype
        self._libraries: list[llvm.Library] = []
        self._can_improve = len(text) <= _LONGEST_OPTIMISED
        began = time.thread_time()
        self._compile(optimise * self._can_improve)
        self._seconds_left = _BREAK_EVEN * (time.thread_time() - began)

    def optimised(self) -> Any:
        if self._can_improve:
            self._compile(1)
        return self.call

    def ran_for(self, seconds: float) -> None:
        """Counts running time. With several cores, the optimiser works beside the caller."""
        was_due, self._seconds_left = self._seconds_left < 0, self._seconds_left - seconds
        if self._can_improve and self._seconds_left < 0 and not was_due:
            # Not a daemon, since a process must not exit from under LLVM.
            self.optimised() if cores() == 1 else threading.Thread(target=self.optimised).start()

    def _compile(self, level: int) -> None:
        with llvm.lock:
            code = llvm.object_code(binding.parse_assembly(self._text), level)
            self._libraries.append(llvm.Library(code))
        self.call = self._prototype(self._libraries[-1].address("entry"))
        self._can_improve &= not level
