import os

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

# Spark runs too briefly here to repay Java's optimising compiler.
os.environ.setdefault(
    "SPARK_SUBMIT_OPTS", "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC"
)


@pytest.fixture(params=KINDS, scope="session")
def surv(request):
    """The accessor of each kind of frame in turn: `surv(frame).concordance(...)`."""
    return Caller(request.param)


def pytest_configure(config):
    config.option.loadscopereorder = False  # Or xdist would start with the files of most tests.


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """The engines take as long as all the rest, so one worker starts on them at once."""
    items.sort(key=lambda item: not item.get_closest_marker("engines"))
