import math

import pytest

from hpcclust.errors import InputError
from hpcclust.scaling.starter import Layout, available_cores
from hpcclust.scaling.study import Case, Profile, cut_to_file, load_study
from tests.ranks import ROOT

GOOD = 'command = ["hcm", "-k", 3]\ngenerate = ["blobs"]\n[profiles.workstation]\n'


def test_only_counted_cases_exceed_the_cores():
    profile = Profile((1, 2, 4), (2,), (100,), (100,), counted_ranks=(8,), counted_points_per_rank=(5,))
    assert profile.cases(cores=2) == [
        Case(40, Layout(8, 1)),
        Case(100, Layout(1, 1), strong=True, weak=True),
        Case(100, Layout(1, 2), strong=True),
        Case(100, Layout(2, 1), strong=True),
        Case(200, Layout(1, 2), weak=True),
        Case(200, Layout(2, 1), weak=True),
    ]


@pytest.mark.parametrize(
    ("name", "layouts", "sizes"),
    [
        ("hcm", [Layout(2**power, 1) for power in range(4, 9)], [10**power for power in range(3, 8)]),
        ("dbscan", [Layout(2**power, 1) for power in range(8)], [1000, 40_000]),
        ("chameleon", [Layout(1, 4), Layout(1, 8)], [10_000]),
    ],
)
def test_the_lomonosov_profiles_hold_the_original_grids(name, layouts, sizes):
    cases = load_study(ROOT / "experiments" / f"{name}.toml", "lomonosov").profile.cases(math.inf)
    assert {case[:2] for case in cases if case.strong} >= {(size, each) for size in sizes for each in layouts}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GOOD + "rank = [1]", "'rank' is not a setting"),
        (GOOD + "ranks = 2", "ranks must be a list"),
        (GOOD + "points = [1e6]", "points must be a list of whole numbers"),
        (GOOD + "repeats = 0", "repeats must be a whole number above 0"),
        (GOOD + "ranks = [", "s.toml"),
        (GOOD.replace("workstation", "big"), "may be: big"),
        (GOOD.replace("hcm", "export"), "must start with hcm"),
        (GOOD.replace('["blobs"]', '"blobs"'), "generate must be a list"),
        ("", "command must be a list"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_study(tmp_path / "s.toml", "workstation")


def test_cores_of_a_slurm_job(monkeypatch):
    monkeypatch.setenv("SLURM_JOB_CPUS_PER_NODE", "32(x2),16")
    assert available_cores() == 80


def test_a_file_keeps_the_sizes_that_it_has_rows_for_and_adds_its_own():
    profile = Profile(ranks=(1,), points=(10, 1000), counted_ranks=(2, 4, 8), counted_points_per_rank=(25,))
    cases = [(case.points, case.layout.ranks, case.strong) for case in cut_to_file(profile.cases(1), 100)]
    assert cases == [(10, 1, True), (50, 2, False), (100, 1, True), (100, 4, False)]
