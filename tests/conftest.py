"""Shared fixtures. Tests run offline, and read real data from the directory that MICROBELINK_MIRROR names."""

import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import microbelink as ml
from microbelink.cli import GARBAGE_COLLECTION_THRESHOLDS
from tests.helpers import make_findings
from tests.profiles import scale_example_count
from tools.cohort_samples import read_cohorts

settings.register_profile(
    "seeded",
    max_examples=scale_example_count(60),
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
_MIRROR_DIRECTORY = Path(os.environ.get("MICROBELINK_MIRROR") or "no mirror").resolve()


def pytest_configure():
    """Set the environment that xdist workers and command-line subprocesses inherit."""
    # The xdist workers already occupy every core, so only a test that sets `jobs` starts more processes.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    os.environ.setdefault("LOKY_MAX_CPU_COUNT", "1")
    # As in the command line, frequent collections would free almost nothing.
    gc.set_threshold(*GARBAGE_COLLECTION_THRESHOLDS)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep the tests of a file on one xdist worker, and likewise all files that parse the cohorts' slow sources."""
    cohort_paths = {item.path for item in items if "public_cohorts" in item.fixturenames}
    cohort_paths.add(Path(__file__).parent / "tools" / "test_stool_converters.py")
    for item in items:
        group_name = "public_cohorts" if item.path in cohort_paths else item.nodeid.partition("::")[0]
        item.add_marker(pytest.mark.xdist_group(group_name))


@pytest.fixture(scope="session", autouse=True)
def offline_environment(tmp_path_factory):
    """Use temporary cache and home directories, and the mirror instead of downloads."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("MICROBELINK_CACHE", str(tmp_path_factory.mktemp("cache")))
        monkeypatch.setenv("MICROBELINK_HOME", str(tmp_path_factory.mktemp("home")))
        monkeypatch.setenv("MICROBELINK_MIRROR", str(_MIRROR_DIRECTORY))
        yield


@pytest.fixture(scope="session")
def skip_or_fail_test():
    """Return `pytest.skip`, or `pytest.fail` if MICROBELINK_NO_SKIPS is set, as it is in CI."""
    return pytest.fail if os.environ.get("MICROBELINK_NO_SKIPS") else pytest.skip


@pytest.fixture(scope="session")
def find_external_file(skip_or_fail_test):
    """Return a function that locates real data or external reference values by a path relative to the mirror."""

    def find_file(relative_path):
        path = _MIRROR_DIRECTORY / relative_path
        if not path.exists():
            skip_or_fail_test(f"needs real data: set MICROBELINK_MIRROR to a directory with {relative_path}")
        return path

    return find_file


@pytest.fixture(scope="session")
def hmdad(find_external_file):
    find_external_file("hmdad.txt")
    return ml.load("hmdad")


@pytest.fixture(scope="session")
def atlas(find_external_file):
    find_external_file("bugsigdb-sig.csv")
    return ml.load("atlas")


@pytest.fixture(scope="session")
def starter():
    return ml.load("starter")


@pytest.fixture(scope="session")
def small_dataset():
    return ml.load(make_findings())


@pytest.fixture(scope="session")
def public_cohorts(find_external_file):
    return read_cohorts(find_external_file("../cohorts"))
