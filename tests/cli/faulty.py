"""A command that meets a fault: `python -m tests.cli.faulty FAULT RANK PHASE ARGUMENT...`.

It is the console script, but for the fault that strikes one rank as it enters a phase.
"""

import os
import signal
import sys
import time

from hpcclust.cli.main import main
from hpcclust.errors import InputError
from hpcclust.parallel.team import Team


def refuse():
    raise InputError("only this rank saw it")


def interrupt_a_kernel():
    """Like a long kernel, this sleep runs no Python signal handler: the signal goes to another thread."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(600)


FAULTS = {
    "exception": lambda: 1 / 0,
    "exit": lambda: sys.exit(0),
    "memory": lambda: bytearray(1 << 60),
    "lone-refusal": refuse,
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "terminate": lambda: os.kill(os.getpid(), signal.SIGTERM),
    "interrupt": lambda: os.kill(os.getpid(), signal.SIGINT),
    "interrupt-kernel": interrupt_a_kernel,
    "stall": lambda: (print("stalled", flush=True), time.sleep(600)),
}

if __name__ == "__main__":
    fault, rank, phase, *arguments = sys.argv[1:]
    enter = Team.phase

    def enter_or_fail(team, name):
        if (team.rank, name) == (int(rank), phase):
            FAULTS[fault]()
        return enter(team, name)

    Team.phase = enter_or_fail
    sys.exit(main(arguments))
