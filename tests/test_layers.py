import ast
import tomllib
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "bayesrl"
LAYERS = [
    *("stats", "data", "modeling", "engine", "inference", "jobs", "simulation", "comparison"),
    *("effects", "checks", "studies", "analysis", "reporting", "workflow", "cli"),
]


def nodes(folder, kind):
    trees = (ast.parse(path.read_text("utf-8")) for path in (PACKAGE / folder).rglob("*.py"))
    return [node for tree in trees for node in ast.walk(tree) if isinstance(node, kind)]


def test_a_folder_imports_only_from_those_above_it_and_never_a_model():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(LAYERS)
    for depth, layer in enumerate(LAYERS):
        modules = [node.module.split(".") for node in nodes(layer, ast.ImportFrom)]
        imported = {parts[1] for parts in modules if parts[0] == "bayesrl" and parts[1:]}
        assert not imported & {*LAYERS[depth + 1 :], "models"}, layer


def test_reporting_fits_nothing():
    names = {alias.name for node in nodes("reporting", ast.ImportFrom) for alias in node.names}
    assert not names & {"fit", "sample", "fit_mle", "maximise", "generalisation", "bic_sensitivity"}


def test_a_name_belongs_to_one_class_or_type():
    names = [n.name for n in nodes(".", ast.ClassDef)] + [
        n.name.id for n in nodes(".", ast.TypeAlias)
    ]
    assert [name for name, count in Counter(names).items() if count > 1] == []


def test_every_folder_is_installed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {".".join(p.parent.relative_to(ROOT).parts) for p in PACKAGE.rglob("__init__.py")}
    assert found | {"bayesrl.models"} == set(listed)
