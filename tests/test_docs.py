"""The manual's code runs, and its links lead somewhere."""

import math
import re
import shutil
import tomllib
from pathlib import Path

import pytest

import bayesrl

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def code_in(page, language="python"):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


def covers(row, truth):
    return row["lower"] < truth < row["upper"]


# What each page says of its own example, asked of the variables that its code leaves.
CLAIMS = {
    "README.md": lambda v: bayesrl.compare(v["fits"]).index[0] == "decay",
    "bayes-factors.md": lambda v: bayesrl.ttest_bf(v["early"], mu=0.5).bf10 > 10,
    "checks.md": lambda v: (
        bayesrl.predictive_check(v["fit"], task="reversal").passed
        and not bayesrl.predictive_check(bayesrl.fit(v["trials"], v["repeater"], seed=1)).passed
    ),
    "comparing.md": lambda v: (
        list(bayesrl.compare(v["fits"]).index) == ["decay", "delta", "random"]
    ),
    "data.md": lambda v: (
        v["trials"].n_choices.tolist() == [2, 2]
        and bayesrl.read_trials(v["wide"]).stage.tolist() == [1, 2] * 4
    ),
    "first-analysis.md": lambda v: (
        covers(v["effects"].loc["group: patient - control"], -0.3)
        and list(v["effects"]["mean"]) == pytest.approx([0.47, 0.2, -0.27], abs=0.015)
        and v["report"].comparison.loc["decay", "elpd_diff"] == pytest.approx(-70, abs=1)
    ),
    "fitting.md": lambda v: covers(v["fit"].summary().loc["mu_c"], v["trials"].group["mu_c"]),
    "groups-and-covariates.md": lambda v: covers(
        v["fit"].summary().loc["effect_c[group: patient - control]"], -0.4
    ),
    "hbayesdm.md": lambda v: v["fit"].posterior["beta"].max() < 5 and v["fit"].converged,
    "mixtures.md": lambda v: (
        covers(v["fit"].summary().loc["group_delta_alpha"], 0.4)
        and v["fit"].membership.idxmax(axis=1).equals(v["trials"].parameters["component"])
    ),
    "models.md": lambda v: abs(bayesrl.fit_mle(v["trials"], "delta")["c"].median() - 1.5) < 0.3,
    "pymc-and-arviz.md": lambda v: all(
        math.isfinite(v[name].compile_logp()(v[name].initial_point()))
        for name in ("heavy_tailed", "joint")
    ),
    "recovery-and-clusters.md": lambda v: v["models"].confusion("loo").loc["delta", "delta"] == 1,
    "report.md": lambda v: v["report"].comparison.index[0] == "decay" and v["report"].path.exists(),
    "response-times.md": lambda v: covers(v["fit"].summary().loc["group_non_decision"], 0.35),
    "simulation.md": lambda v: (v["from_grid"].n_subjects, v["new_people"].n_subjects) == (20, 50),
    "study-files.md": lambda v: list(bayesrl.read_trials("study.toml").table["choice"]) == [*"AAC"],
    "writing-a-model.md": lambda v: (
        v["trials"].parameters["boredom"].eq(0.05).all()
        and abs(bayesrl.fit_mle(v["gambles"], v["gambler"])["alpha"].median() - 0.3) < 0.1
        and abs(bayesrl.fit_mle(v["staged"], v["q_learning"])["alpha"].median() - 0.4) < 0.15
    ),
}


@pytest.mark.filterwarnings(
    # ArviZ's and PyTensor's own remarks.
    "ignore:Estimated shape parameter",
    "ignore:Numba will use",
    "ignore:DataTree.ds is",
)
@pytest.mark.parametrize("page", [*filter(code_in, PAGES)], ids=lambda page: page.name)
def test_a_pages_code_does_what_the_page_says(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "docs" / "example", "docs/example")
    script, variables = tmp_path / "page.py", {"__name__": "__main__"}
    script.write_text("\n".join(code_in(page)), encoding="utf-8")
    exec(compile(script.read_bytes(), str(script), "exec"), variables)
    printed = capsys.readouterr().out
    for line in "".join(code_in(page, "output")).splitlines():
        assert line in printed
    assert CLAIMS[page.name](variables)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_api_page_lists_every_public_name():
    listed = set(re.findall(r"`(\w+)`", (ROOT / "docs" / "api.md").read_text("utf-8")))
    assert set(bayesrl.__all__) <= listed


@pytest.mark.parametrize(
    ("page", "names"), [("models.md", bayesrl.list_models), ("simulation.md", bayesrl.list_tasks)]
)
def test_everything_built_in_has_a_row(page, names):
    rows = re.findall(r"^\| `(\w+)`", (ROOT / "docs" / page).read_text("utf-8"), re.M)
    assert set(names()) <= set(rows)


def test_the_tasks_written_for_study_files_can_be_played():
    for text in code_in(ROOT / "docs" / "simulation.md", "text"):
        task = bayesrl.get_task(tomllib.loads(text)["task"])
        assert len(bayesrl.simulate(task, "random", n_subjects=1, seed=1))
