import os
import re
import zlib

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

# Identities and values from R test the arithmetic, which does not know the kind of frame.
_ON_ONE_KIND = re.compile(
    r"test_(identities.*|row_order|frequency|groups|split_follow_up|.*(matches|from)_r)"
)


def pytest_generate_tests(metafunc):
    if "surv" in metafunc.fixturenames and not _ON_ONE_KIND.fullmatch(metafunc.function.__name__):
        metafunc.parametrize("surv", KINDS, indirect=True)


@pytest.fixture
def surv(request):
    """The accessor of each kind of frame in turn, or of one: `surv(frame).concordance(...)`."""
    one = [*KINDS][zlib.crc32(request.node.nodeid.encode()) % len(KINDS)]
    return Caller(getattr(request, "param", one))


def pytest_configure(config):
    config.option.loadscopereorder = False  # Or xdist would start with the files of most tests.


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """The engines take as long as all the rest, so one worker starts on them at once."""
    items.sort(key=lambda item: not item.get_closest_marker("engines"))
