import os

import pytest

from tools.kernel_cache import ROOT, key_cache_on_engine

key_cache_on_engine()
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # on busy cores, its threads slow the twins down many times over


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data sets beside the checkout. Tests that ask for it are skipped where it is absent."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are not in ../shared/data")
    return folder


def pytest_make_parametrize_id(val):
    """Compressed bytes hold the time, so they would name a test differently in each worker."""
    return "bytes" if isinstance(val, bytes) else None


@pytest.fixture
def short_stripes(monkeypatch):
    """Cut even the shortest records, so that a test which the slow twins can afford has seams."""
    monkeypatch.setattr("bimarkov.engine.track.SEAMS_COST", 0)
