import os
from pathlib import Path

import pytest

os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["FER_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def real_data():
    """The folder of real development data; tests that ask for it skip without one."""
    folder = os.environ.get("FER_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("FER_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture
def cli(capsys):
    """Run a `fer` command in this process; return its status, output and error text."""
    from fer.cli.main import main

    def run(*words):
        status = main([str(word) for word in words])
        return status, *capsys.readouterr()

    return run
