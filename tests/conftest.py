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
