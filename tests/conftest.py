import pytest
from hypothesis import HealthCheck, settings

from tests.frames import KINDS, Caller

settings.register_profile(
    "quick",
    max_examples=30,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(params=KINDS, scope="session")
def surv(request):
    """The accessor of each kind of frame in turn: `surv(frame).concordance(...)`."""
    return Caller(request.param)
