import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real survey data, which the repository does not hold."""
    folder = os.environ.get("LCACCEL_DATA")
    if not folder:
        pytest.skip("set LCACCEL_DATA to the folder of real survey data")
    return Path(folder)
