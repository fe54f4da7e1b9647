"""Settings and fixtures for the whole suite."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.environment import IN_CI

# The same examples on every run, and no verdict that depends on the speed of the machine.
settings.register_profile(
    "tenfold",
    derandomize=True,
    database=None,
    deadline=None,
    print_blob=True,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("tenfold")

os.environ["TENFOLD_CACHE_MB"] = "0"  # No test may depend on the user's cache, or fill it.


@pytest.fixture(scope="session")
def reference_data():
    """The folder of golden cases and trained networks that TENFOLD_REFERENCE_DATA names."""
    folder = os.environ.get("TENFOLD_REFERENCE_DATA")
    if not folder:
        pytest.skip("TENFOLD_REFERENCE_DATA is not set")
    if not Path(folder).is_dir():
        pytest.fail(f"TENFOLD_REFERENCE_DATA names {folder}, which is not a folder")
    return Path(folder).resolve()


def _fail_a_skip_in_ci(report):
    if IN_CI and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"CI must run every test. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_a_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_a_skip_in_ci((yield))
