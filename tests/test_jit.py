import shutil
import subprocess
import sys
from pathlib import Path

import bayesrl.jit

CALLER = (
    "from bayesrl.jit import compiled\nfrom bayesrl.inner import g\n@compiled\ndef f(): return g()"
)
CALLEE = "from bayesrl.jit import compiled\n@compiled\ndef g(): return {}"
SHOW = "from bayesrl.outer import f; print(f(), sum(f.stats.cache_hits.values()))"


def test_the_disk_cache_is_used_until_a_callee_in_another_file_changes(tmp_path):
    package = tmp_path / "bayesrl"
    package.mkdir()
    shutil.copy(Path(bayesrl.jit.__file__), package)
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
