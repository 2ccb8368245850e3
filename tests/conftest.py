import os
from collections import Counter

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    seen = Counter()
    for item in items:
        if mark := item.get_closest_marker("slow_beyond"):
            seen[item.function] += 1
            if seen[item.function] > mark.args[0]:
                item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests share one build cache, and see neither the user's cache nor their settings."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("LINEHOUND_")]:
            if name != "LINEHOUND_CLANG":
                patch.delenv(name)
        # Each core has a test of its own, and a model's threads would spin on each other.
        patch.setenv("OMP_NUM_THREADS", "1")
        base = tmp_path_factory.getbasetemp()
        shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
        patch.setenv("LINEHOUND_CACHE", str(shared / "cache"))
        patch.setenv("XDG_STATE_HOME", str(base / "state"))
        yield


@pytest.fixture(scope="session", autouse=True)
def patient_tries():
    """A stall of the machine must not end a try that a test counts on.

    A policy's own times stay, since runs of other processes are replayed in this one.
    """
    seconds = {
        "runtime.discover.commands._RUN_SECONDS": 5,
        "runtime.discover.writers._RUN_SECONDS": 5,
        "runtime.discover.writers._SECONDS": 60,
        "runtime.execute.testbench._SHORT_SECONDS": 5,
        "runtime.sequences.finds._SHRINK_SECONDS": 60,
        "workflows.init._TRIAL_SECONDS": 60,
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in seconds.items():
            patch.setattr(f"linehound.{name}", value)
        yield


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    """The small project that most searches run on. A test that commits to it needs its own."""
    # This imports most of linehound, which many tests do not need.
    from searching import keys_repo

    return keys_repo(tmp_path_factory.mktemp("repo") / "keys")
