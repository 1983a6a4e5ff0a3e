import os
import random

import pytest

from harness import Store
from network import Host


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture
def rng():
    seed = int(os.environ.get("RINGSIDE_TEST_SEED", 7420))
    print(f"RINGSIDE_TEST_SEED={seed}")
    return random.Random(seed)


@pytest.fixture
def server():
    """A host of its own, which the test and all that it starts are on."""
    host = Host()
    with host.entered():
        yield host
    host.close()


@pytest.fixture
def client():
    host = Host()
    yield host
    host.close()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """A test may say that it cannot run on this machine, but not in CI."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"
