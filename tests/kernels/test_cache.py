import errno
import fcntl
import os
import shutil
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from hpcclust.kernels import store
from hpcclust.kernels.store import Entry, cache_folders
from tests.ranks import ROOT, launch

PROBE = """
from hpcclust.kernels.jit import kernel
from hpcclust.kernels import helper

@kernel
def double(value):
    return helper.double(value)

@kernel
def quadruple(value):
    return double(double(value))
"""
HELPER = """
from hpcclust.kernels.jit import inline

@inline
def double(value):
    return value * {}
"""
REPORT = """
import os
from hpcclust.kernels.probe import double
os.write(1, f"{double(21)},{len(double.stats.cache_misses)} ".encode())
"""


def test_read_only_install_compiles_once_a_job_and_notices_an_edited_helper(tmp_path):
    kernels = shutil.copytree(
        ROOT / "hpcclust", tmp_path / "hpcclust", ignore=shutil.ignore_patterns("__pycache__")
    ).joinpath("kernels")
    (kernels / "probe.py").write_text(PROBE)
    # A file where a folder should be stops root too, which permissions do not.
    (kernels / "__pycache__").touch()
    environment = {"PATH": os.environ["PATH"], "HOME": os.devnull, "TMPDIR": str(tmp_path)}

    def answers_and_compilations(n_ranks, program=REPORT):
        job = launch(n_ranks, sys.executable, "-c", program, cwd=tmp_path, env=environment)
        assert job.returncode == 0, job.stderr
        return sorted(job.stdout.split())

    (kernels / "helper.py").write_text(HELPER.format(2))
    assert answers_and_compilations(3) == ["42,0", "42,0", "42,1"]
    assert len(list(tmp_path.glob("hpcclust-*/*.nbc"))) == 1
    (kernels / "helper.py").write_text(HELPER.format(3))
    assert answers_and_compilations(None) == ["63,1"]
    # A new kernel is linked with a cached one, and is then whole without it.
    caller = REPORT.replace("import double", "import quadruple as double")
    assert [answers_and_compilations(None, caller) for _ in range(2)] == [["189,1"], ["189,0"]]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "chosen"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path / "chosen" / "hpcclust"


def test_numba_cache_dir_is_honoured(folder):
    assert Entry("a.nbc", "source").write(b"code") == folder / "a.nbc"
    assert Entry("a.nbc", "source").read() == b"code"
    assert Entry("a.nbc", "edited source").read() is None


@pytest.mark.parametrize(
    "damage",
    [lambda whole: b"", lambda whole: whole[:-1], lambda whole: whole[:40] + b"?" + whole[41:]],
    ids=["empty", "truncated", "one byte changed"],
)
def test_damaged_entry_is_a_miss_and_is_replaced(folder, damage):
    entry = Entry("a.nbc", "source")
    file = entry.write(b"machine code" * 9)
    file.write_bytes(damage(file.read_bytes()))
    assert entry.read() is None
    entry.write(b"again")
    assert entry.read() == b"again"


def test_another_kernels_file_is_not_loaded(folder):
    Entry("a.nbc", "source").write(b"code").rename(folder / "b.nbc")
    assert Entry("b.nbc", "source").read() is None


def test_full_cache_overflows_to_the_temporary_folder(folder, monkeypatch):
    write_bytes = Path.write_bytes

    def write_until_full(path, content):
        if path.parent == folder:
            write_bytes(path, content[:3])
            raise OSError(errno.ENOSPC, "No space left on device")
        write_bytes(path, content)

    monkeypatch.setattr(Path, "write_bytes", write_until_full)
    entry = Entry("a.nbc", "source")
    assert entry.write(b"code").parent.name == f"hpcclust-{os.getuid()}"
    assert entry.read() == b"code"
    assert not list(folder.iterdir())


@pytest.mark.parametrize("kind", ["open to others", "a link"])
def test_temporary_folder_is_used_only_if_private(folder, tmp_path, kind):
    temporary = tmp_path / f"hpcclust-{os.getuid()}"
    if kind == "a link":
        temporary.symlink_to(tempfile.mkdtemp())
    else:
        temporary.mkdir()
        temporary.chmod(0o777)
    assert list(cache_folders()) == [folder]


def compile_together(entry, compile_kernel):
    def get(_):
        with entry.turn():
            return entry.read() is None and compile_kernel()

    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(get, range(4)))


@pytest.mark.filterwarnings("ignore:flock")
@pytest.mark.parametrize("refusal", [None, errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_one_of_many_compiles_with_or_without_file_locks(folder, monkeypatch, refusal):
    def refuse(*_):
        raise OSError(refusal, os.strerror(refusal))

    def compile_kernel():
        time.sleep(0.1)
        return bool(entry.write(b"code"))

    if refusal:
        monkeypatch.setattr(fcntl, "flock", refuse)
    entry = Entry("a.nbc", "source")
    assert sum(compile_together(entry, compile_kernel)) == 1


def test_waiters_compile_side_by_side_when_nothing_could_be_saved(folder):
    entry, all_compiling = Entry("a.nbc", "source"), threading.Barrier(4, timeout=20)
    with ThreadPoolExecutor(1) as pool:
        with entry.turn():
            waiters = pool.submit(compile_together, entry, all_compiling.wait)
            time.sleep(0.3)
        assert sorted(waiters.result()) == [0, 1, 2, 3]


def test_a_stuck_process_holds_the_others_up_only_so_long(folder, monkeypatch):
    monkeypatch.setattr(store, "LONGEST_WAIT_SECONDS", 0.1)
    entry = Entry("a.nbc", "source")
    with entry.turn():
        assert all(compile_together(entry, lambda: True))
