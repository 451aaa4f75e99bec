"""A long run: `python -m tests.fuzzing LAST`. Prints each fault with its seed, then the counts."""

import argparse
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import chdir

from tests.fuzzing.inputs import DEPTHS, KINDS, depth_reached

PATIENCE = 10  # seconds of CPU time for one input


class Hang(BaseException):
    """No handler of mdpc's catches it."""


def interrupt(*_):
    raise Hang


def outcome(kind, seed, share):
    signal.setitimer(signal.ITIMER_PROF, PATIENCE)
    try:
        return depth_reached(kind, seed, share)
    except (Exception, Hang):
        print(f"FAULT {kind} {seed}\n{traceback.format_exc(-8)}", flush=True)
        return "faults"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("last", type=int, help="the last seed of each kind")
    parser.add_argument("--first", type=int, default=1)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--share", type=float, default=0.1, help="that goes on after reading")
    asked, faults = parser.parse_args(), 0
    signal.signal(signal.SIGPROF, interrupt)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for kind in asked.kinds:
            began, seeds = time.process_time(), range(asked.first, asked.last + 1)
            counts = Counter(outcome(kind, seed, asked.share) for seed in seeds)
            listed = ", ".join(f"{counts[depth]} {depth}" for depth in (*DEPTHS, "faults"))
            print(f"{kind}: {listed}, in {time.process_time() - began:.1f} s", flush=True)
            faults += counts["faults"]
    return bool(faults)


sys.exit(main())
