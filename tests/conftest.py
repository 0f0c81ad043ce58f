import os
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import settings

import bayesrl

# Users need no C compiler, and with one PyTensor would spend minutes on compiling tiny steps.
os.environ.setdefault("PYTENSOR_FLAGS", "cxx=")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder that holds the public data (data/) and independent answers (reference/)."""
    folder = os.environ.get("BAYESRL_SHARED")
    if not folder:
        pytest.skip("needs the public data: set BAYESRL_SHARED to the folder that holds data/")
    return Path(folder)


@pytest.fixture(scope="session")
def worthy(shared):
    """The three experiments of Worthy et al. (2018), under the reference specification."""
    study = Path(__file__).parents[1] / "analyses" / "worthy2018.toml"
    return bayesrl.read_trials(study, data_dir=shared / "data" / "worthy2018")


@pytest.fixture(scope="session")
def reference(shared):
    """Independent answers for each of its subjects."""
    return pd.read_csv(shared / "reference" / "worthy2018_subjects.csv")
