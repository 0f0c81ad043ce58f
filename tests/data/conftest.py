import pytest

from bayesrl.data.read import read_trials
from bayesrl.errors import DataError


@pytest.fixture
def read(tmp_path):
    """Read a CSV file whose lines are given with " / " between them."""

    def read_lines(text, name="data.csv", **settings):
        (tmp_path / name).write_text(text.replace(" / ", "\n") + "\n", encoding="utf-8")
        return read_trials(tmp_path / name, **settings)

    return read_lines


@pytest.fixture
def settled():
    """Check that data are refused with a message, and return the trials that an answer gives."""

    def settle(read, data, message, answer):
        with pytest.raises(DataError, match=message):
            read(data)
        trials = read(data, **answer)
        assert read_trials(trials.to_frame()).fingerprint == trials.fingerprint
        return trials

    return settle
