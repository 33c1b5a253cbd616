import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["URYSOHN_PROGRESS"] = "0"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def measured_data():
    folder = os.environ.get("URYSOHN_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("the measured data is absent: set URYSOHN_DATA to its folder")
    return Path(folder)
