import numpy as np
import pytest

from hpcclust.scaling.projection import Network, check_model, fit_model
from hpcclust.scaling.series import collect_series
from tests.scaling.made_up import make_run


def test_speedup_and_efficiency_start_from_the_fewest_ranks():
    times = {4: [10, 12, 30], 8: [8, 6, 12], 16: [6, 6, 6]}
    runs = [make_run(1000, ranks, seconds) for ranks, repeats in times.items() for seconds in repeats]
    (curve,) = collect_series(runs)[0].curves(weak=False)
    np.testing.assert_allclose(curve.speedup[0], [4, 6, 8])
    np.testing.assert_allclose(curve.efficiency[0], [1, 0.75, 0.5])
    np.testing.assert_allclose(curve.speedup[1:, 1], [8, 4])


def test_weak_efficiency_holds_the_size_a_core():
    runs = [
        make_run(100 * count, 1, time, count, strong=False, weak=True) for count, time in [(1, 4), (4, 5)]
    ]
    (curve,) = collect_series(runs)[0].curves(weak=True)
    assert (curve.axis, curve.size, curve.efficiency[0].tolist()) == ("threads", 100, [1, 0.8])


@pytest.mark.parametrize(
    "difference",
    [
        {"oversubscribed": True},
        {"strong": False},
        {"error": "failed"},
        {"processor": "other"},
        {"command": "dbscan"},
    ],
)
def test_runs_that_cannot_be_compared_give_no_speedup(difference):
    all_series = collect_series([make_run(1000, 1, 2), make_run(1000, 2, 1, **difference)])
    assert [curve for series in all_series for curve in series.curves(weak=False)] == []
    assert len({series.name for series in all_series}) == len(all_series)


def test_the_model_recovers_known_costs():
    def costs(ranks, share):
        work = 0.01 + 2e-6 * share
        messages, n_bytes = 40 * np.log2(ranks) + 6 * (ranks - 1), 4096 + 64 * share * (1 - 1 / ranks)
        return work, messages, n_bytes, work + messages * 5e-6 + n_bytes / 2.5e8

    runs = []
    for ranks in (2, 4, 8, 16, 32):
        for share in (1024, 8192):
            work, messages, n_bytes, seconds = costs(ranks, share)
            counts = {"messages": messages, "bytes": n_bytes, "waiting": seconds - work}
            runs.append(make_run(share * ranks, ranks, seconds, work=counts, oversubscribed=ranks > 2))
    (series,) = collect_series(runs)
    model = fit_model(series, Network(microseconds=10, gigabits=1))
    assert model.seconds(4096, 4096 * 10**6) == pytest.approx(costs(4096, 10**6)[-1])
    checks = check_model(series, model)
    assert {(check.quantity, check.ranks) for check in checks} >= {("seconds", 2), ("bytes", 32)}
    assert [check.modelled for check in checks] == pytest.approx([check.measured for check in checks])
    assert fit_model(collect_series(runs[:4])[0], model.network) is None


def test_each_phase_waits_for_its_own_busiest_rank():
    run = make_run(1000, 2, 1, work={"bytes": [70, 10], "points": [400, 600]})
    run.costs["more"] = run.costs["work"][::-1]
    (measure,) = collect_series([run])[0].measures
    assert (measure.busiest("bytes"), measure.busiest("points")) == (140, 600)
