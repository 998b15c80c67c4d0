import pytest
from hypothesis import settings

from tests.ranks import Ranks

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def on_ranks():
    """`on_ranks(n_ranks, function, *args)` runs `function(comm, *args)` under mpiexec."""
    ranks = Ranks()
    yield ranks
    ranks.stop()
