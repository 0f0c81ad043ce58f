import re
from pathlib import Path

import bayesrl

LAYERS = ["stats", "data", "modeling", "engine", "inference", "checks", "reporting", "cli"]


def test_a_folder_imports_only_from_those_above_it_and_never_a_model():
    for depth, layer in enumerate(LAYERS):
        for path in (Path(bayesrl.__file__).parent / layer).rglob("*.py"):
            imported = re.findall(
                r"^\s*(?:from|import) bayesrl\.(\w+)", path.read_text("utf-8"), re.M
            )
            assert not set(imported) & {*LAYERS[depth + 1 :], "models"}, path
