import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import bayesrl.jit

CALLER = (
    "from bayesrl.jit import compiled\nfrom bayesrl.inner import g\n@compiled\ndef f(): return g()"
)
CALLEE = "from bayesrl.jit import compiled\n@compiled\ndef g(): return {}"
SHOW = "from bayesrl.outer import f; print(f(), sum(f.stats.cache_hits.values()))"


def test_the_disk_cache_is_used_until_a_callee_in_another_file_changes(tmp_path):
    package = tmp_path / "bayesrl"
    package.mkdir()
    for name in ("jit.py", "errors.py"):
        shutil.copy(Path(bayesrl.__file__).with_name(name), package)
    (package / "__init__.py").touch()
    (package / "outer.py").write_text(CALLER)

    def run(first=""):
        command = [sys.executable, "-B", "-c", first + SHOW]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True)
        return done.stdout.decode().split() or done.stderr

    (package / "inner.py").write_text(CALLEE.format(1))
    assert (run(), run()) == (["1", "0"], ["1", "1"])
    (package / "inner.py").write_text(CALLEE.format(2))
    assert run() == ["2", "0"]
    edit = f"open('bayesrl/inner.py', 'w').write({CALLEE.format(3)!r})"
    assert run(f"import bayesrl.outer, time; time.sleep(0.05); {edit}; ") == ["2", "0"]
    assert run() == ["3", "0"]
    for suffix in ("nbc", "nbi"):
        for file in package.rglob(f"*.{suffix}"):
            file.write_bytes(file.read_bytes()[:50])
        assert (run(), run()) == (["3", "0"], ["3", "1"])
    nowhere = "from numba.core.caching import CacheImpl; CacheImpl._locator_classes = []; "
    assert run(nowhere) == ["3", "0"]


def test_the_count_of_cores_is_a_number_or_all(monkeypatch):
    monkeypatch.delenv("BAYESRL_CORES", raising=False)
    for stated, count in {"All": bayesrl.jit.available_cores(), " 7": 7}.items():
        monkeypatch.setenv("BAYESRL_CORES", stated)
        assert bayesrl.jit.available_cores() == count
    monkeypatch.setenv("BAYESRL_CORES", "many")
    with pytest.raises(bayesrl.BayesrlError, match="BAYESRL_CORES"):
        bayesrl.jit.available_cores()
