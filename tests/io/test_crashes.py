"""The HDF5 library may crash or loop on a damaged file. A command must still end, and name the file."""

import sys

import h5py
import numpy as np
import pytest

from tests.ranks import launch

PROGRAM = """
import ctypes, os, sys, threading, time, h5py, zlib
from hpcclust.cli.main import main
from hpcclust.io import hdf5_file

def spin():
    while True:
        zlib.crc32(bytes(10**7))

def loop_in_c():
    libc, lock = ctypes.PyDLL(None), ctypes.pointer(ctypes.c_int())
    libc.pthread_spin_init(lock, 0), libc.pthread_spin_lock(lock), libc.pthread_spin_lock(lock)

def wait_beside_a_busy_thread():
    threading.Thread(target=spin, daemon=True).start()
    ctypes.CDLL(None).system(b"sleep 1.5")

def work_in_short_calls():
    start = time.process_time()
    while time.process_time() < start + 1:
        pass

def opened(*args, open_file=h5py.h5f.open, **options):
    h5py.h5f.open = open_file
    {fault}
    return open_file(*args, **options)

hdf5_file._LAYOUT_SECONDS, h5py.h5f.open = 0.5, opened
sys.exit(main(sys.argv[1:]))
"""


def cluster(folder, fault="pass", n_ranks=None):
    words = "hcm", "a.h5", "-k", 2, "-o", "r.h5"
    return launch(n_ranks, sys.executable, "-c", PROGRAM.format(fault=fault), *words, cwd=folder, timeout=60)


@pytest.fixture
def points(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("points", data=np.random.default_rng(0).random((20, 2)), fletcher32=True)
        file["points"].attrs["columns"] = ["x", "y"]
    return tmp_path / "a.h5"


def endless_heap(content):
    """The size of the heap's first string makes the library land on a gap that claims no length."""
    content[content.index(b"GCOL") + 24] = 255


def chunk_shorter_than_its_checksum(content):
    size = content.index(b"TREE\x01") + 24
    content[size : size + 4] = b"\x01\0\0\0"


@pytest.mark.parametrize("damage", [endless_heap, chunk_shorter_than_its_checksum])
def test_damaged_bookkeeping_is_bad_input(tmp_path, points, damage):
    damage(content := bytearray(points.read_bytes()))
    points.write_bytes(content)
    job = cluster(tmp_path)
    assert (job.returncode, job.stderr.count("cannot read a.h5, which may be damaged")) == (2, 1)
    assert list(tmp_path.iterdir()) == [points]


@pytest.mark.parametrize("fault", ["ctypes.string_at(0)", "os.abort()", "loop_in_c()"])
def test_a_crash_or_a_loop_on_one_rank_ends_the_job(tmp_path, points, fault):
    job = cluster(tmp_path, fault, n_ranks=2)
    assert job.returncode not in (0, 124)
    assert job.stderr.count("cannot read a.h5, which may be damaged: the HDF5 library") == 1


@pytest.mark.parametrize("delay", ["wait_beside_a_busy_thread()", "work_in_short_calls()"])
def test_a_slow_disk_or_a_large_file_is_no_loop(tmp_path, points, delay):
    job = cluster(tmp_path, delay)
    assert job.returncode == 0, job.stderr
