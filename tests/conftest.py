import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder that holds the public data (data/) and independent answers (reference/)."""
    folder = os.environ.get("BAYESRL_SHARED")
    if not folder:
        pytest.skip("needs the public data: set BAYESRL_SHARED to the folder that holds data/")
    return Path(folder)
