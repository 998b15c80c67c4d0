"""Running test code under a real mpiexec.

One job serves the whole test session, so a call costs milliseconds in place of a launch.
"""

import shutil
import subprocess
import sys
import tempfile
import traceback
from multiprocessing.connection import Client, Listener
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parent.parent
MPIEXEC = shutil.which("mpiexec", path=Path(sys.executable).parent) or "mpiexec"
MOST_RANKS = 8
TIMEOUT = 300


def launch(n_ranks, *command, timeout=TIMEOUT, **options):
    """Run a command under mpiexec, or alone if `n_ranks` is None."""
    launcher = [] if n_ranks is None else [MPIEXEC, "-n", n_ranks]
    words = [str(word) for word in ("timeout", "-k", 5, timeout, *launcher, *command)]
    return subprocess.run(words, capture_output=True, text=True, stdin=subprocess.DEVNULL, **options)


def hpcclust(*arguments, n_ranks=None, **options):
    """Run the console script."""
    return launch(n_ranks, Path(sys.executable).with_name("hpcclust"), *arguments, **options)


def block(comm, rows):
    """This rank's block of an array, in an even division."""
    return np.array_split(rows, comm.size)[comm.rank]


class Ranks:
    """Calls `function(comm, *args)` on some ranks and returns their results as a list.

    The function must stand at the top level of a module. An exception that every rank raises is
    raised here too.
    """

    def __init__(self):
        self._job = None

    def __call__(self, n_ranks, function, *args):
        if self._job is None:
            self._start()
        for connection in self._connections[:n_ranks]:
            connection.send((n_ranks, function, args))
        outcomes = []
        for connection in self._connections[:n_ranks]:
            failed = any(trace for _, trace in outcomes)
            if not connection.poll(20 if failed else TIMEOUT):
                answered = [other.recv() for other in self._connections[:n_ranks] if other.poll()]
                self.stop()
                raise TimeoutError("a rank hangs\n" + "".join(trace for _, trace in outcomes + answered))
            outcomes.append(connection.recv())
        traces = [trace for _, trace in outcomes if trace]
        if len(traces) == n_ranks:
            outcomes[0][0].add_note(traces[0])
            raise outcomes[0][0]
        assert not traces, traces[0]
        return [value for value, _ in outcomes]

    def _start(self):
        with tempfile.TemporaryDirectory() as folder, Listener(f"{folder}/ranks", backlog=16) as listener:
            command = [MPIEXEC, "-n", str(MOST_RANKS), sys.executable, "-m", "tests.ranks", listener.address]
            self._job = subprocess.Popen(["timeout", "3600", *command], cwd=ROOT, stdin=subprocess.DEVNULL)
            listener._listener._socket.settimeout(TIMEOUT)
            connections = [listener.accept() for _ in range(MOST_RANKS)]
        self._connections = sorted(connections, key=lambda connection: connection.recv())

    def stop(self):
        if self._job is not None:
            for connection in self._connections:
                connection.close()
            try:
                self._job.wait(5)
            except subprocess.TimeoutExpired:
                self._job.terminate()
                self._job.wait()
            self._job = None


def _serve(address):
    from mpi4py import MPI

    world, comms = MPI.COMM_WORLD, {}
    connection = Client(address)
    connection.send(world.rank)
    while True:
        try:
            n_ranks, function, args = connection.recv()
        except EOFError:
            return
        if n_ranks not in comms:
            comms[n_ranks] = world.Create_group(world.group.Incl(range(n_ranks)))
        try:
            connection.send((function(comms[n_ranks], *args), ""))
        except Exception as error:
            connection.send((error, traceback.format_exc()))


if __name__ == "__main__":
    _serve(sys.argv[1])
