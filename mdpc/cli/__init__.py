"""The command line.

A command is a function of its name, in a module that `app` imports only when the command runs.
Typer reads its parameters; one that is annotated with a dataclass stands for all of that class's
fields. A command reports a fault in the input by raising SpecError, and a wrong call by raising
typer.BadParameter.
"""

import atexit
import gc
import os
import sys


def main() -> None:
    """The whole of a process. To run a command inside another program, call `app.run`."""
    _hold_closed_streams()
    status = None

    @atexit.register  # the first to be registered is the last to run
    def skip_teardown() -> None:
        """To free every module would take a twentieth of a small solve."""
        if status == 0:
            sys.stdout.flush()
            os._exit(0)

    # BLAS would start a busy-waiting thread for each core. The solvers have threads of their own.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # the search for them is slow
    # Imports create many objects and no garbage, so collecting during them only costs time.
    gc.set_threshold(1_000_000, 10, 10)
    try:
        from mdpc.cli.app import run

        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        status = 130
    if status == 130:
        os._exit(status)  # a normal exit would free memory that a solver's thread still uses
    gc.freeze()  # skips the garbage collections at exit
    sys.exit(status)


def _hold_closed_streams() -> None:
    """Python sets a closed standard stream to None, and gives its descriptor to the next file.

    The null device takes its place. It is opened the wrong way round for input and output, so that
    using them still fails, as an OSError.
    """
    streams = {"stdin": os.O_WRONLY, "stdout": os.O_RDONLY, "stderr": os.O_WRONLY}
    for name, access in streams.items():
        if getattr(sys, name) is None:
            os.set_inheritable(descriptor := os.open(os.devnull, access), True)
            setattr(sys, name, os.fdopen(descriptor, "r" if name == "stdin" else "w"))
