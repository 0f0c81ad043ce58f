import shlex

import pytest

from bayesrl.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command in an empty folder, check its exit status, and give what it printed."""
    monkeypatch.chdir(tmp_path)

    def command(line, code=0):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        printed = "".join(capsys.readouterr())
        assert stop.value.code == code, printed
        return printed

    return command
