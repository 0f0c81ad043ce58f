import pytest

from bayesrl.data.read import read_trials


@pytest.fixture
def read(tmp_path):
    """Read a CSV file whose lines are given with " / " between them."""

    def read_lines(text, name="data.csv", **settings):
        (tmp_path / name).write_text(text.replace(" / ", "\n") + "\n", encoding="utf-8")
        return read_trials(tmp_path / name, **settings)

    return read_lines
