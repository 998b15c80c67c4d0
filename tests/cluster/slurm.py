"""A SLURM of two emulated nodes that lives in one folder, listens on loopback and ends with the tests."""

import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

NODES = ("first", "second")


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.2)
    return value


def slurm(*words):
    """What a SLURM command prints."""
    return subprocess.run(list(map(str, words)), capture_output=True, text=True, check=True).stdout.strip()


@contextmanager
def private_slurm(folder):
    """SLURM_CONF must name `folder / "slurm.conf"`."""
    (folder / "slurm.conf").write_text(_configuration(folder))
    subprocess.run(["/usr/sbin/mungekey", "--create", f"--keyfile={folder}/key"], check=True)
    munge_files = [f"--{kind}-file={folder}/{kind}" for kind in ("key", "pid", "seed")]
    with ExitStack() as stack:
        log = stack.enter_context((folder / "daemons.log").open("w"))

        def start(*command):
            daemon = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=folder)
            stack.callback(daemon.wait)
            stack.callback(daemon.terminate)

        start("/usr/sbin/munged", "--foreground", f"--socket={folder}/socket", *munge_files)
        wait_until((folder / "socket").exists, 20)
        start("/usr/sbin/slurmctld", "-D")
        for node in NODES:
            start("/usr/sbin/slurmd", "-D", "-N", node)
        wait_until(
            lambda: slurm("sinfo", "--noheader", "--states=idle", "--format=%D") == str(len(NODES)), 60
        )
        stack.callback(wait_until, lambda: not slurm("squeue", "--noheader"))
        stack.callback(slurm, "scancel", "--partition=checks")
        yield


def _configuration(folder):
    host = socket.gethostname().partition(".")[0]
    controller_port, *node_ports = _free_ports(1 + len(NODES))
    settings = {
        "ClusterName": "checks",
        "SlurmctldHost": f"{host}(127.0.0.1)",
        # MPICH names its shared memory after the job, and trips over what a killed namesake left behind.
        "FirstJobId": int(time.time()) % 10**7 + 1000,
        "SlurmctldPort": controller_port,
        "CommunicationParameters": "NoInAddrAny,NoCtldInAddrAny",
        # A requeued job waits for its credentials to expire.
        "AuthInfo": f"socket={folder}/socket,cred_expire=10",
        "StateSaveLocation": folder / "controller",
        "SlurmctldPidFile": folder / "controller.pid",
        "SlurmdSpoolDir": folder / "%n",
        "SlurmdPidFile": folder / "%n.pid",
        "TmpFS": folder / "%n",
        "ProctrackType": "proctrack/linuxproc",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CPU",
        "SchedulerParameters": "sched_interval=1,batch_sched_delay=0",
        "SlurmdParameters": "config_overrides",  # The nodes claim more cores than there may be.
    }
    lines = [f"{key}={value}" for key, value in settings.items()]
    for node, port in zip(NODES, node_ports, strict=True):
        lines.append(f"NodeName={node} NodeHostname={host} NodeAddr=127.0.0.1 Port={port} CPUs=4")
    return "\n".join([*lines, "PartitionName=checks Nodes=ALL Default=YES", ""])


def _free_ports(count):
    with ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]
