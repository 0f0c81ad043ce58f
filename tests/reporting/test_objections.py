"""Each objection is raised where it is true, and the winner survives it where it is not."""

import pandas as pd
import pytest

import bayesrl
from bayesrl.comparison.benchmark import benchmark_scores

TASK = bayesrl.get_task("reversal", trials=40, reversals=2)


def simulated(model, values, n, first=1):
    table = bayesrl.simulate(TASK, model, values, n_subjects=n, seed=first).to_frame()
    return table.assign(subject=table["subject"] + first - 1)


@pytest.fixture(scope="module")
def learners():
    return simulated("delta", {"alpha": 0.4, "c": 1.8}, 14)


def test_a_winner_that_only_mimics_a_habit_is_challenged():
    truth = {"alpha": 0.4, "c": 1, "stickiness": 2, "habit_rate": 0.3}
    report = bayesrl.analyse(
        simulated("delta+perseveration", truth, 14), ["delta", "decay"], seed=1
    )
    page = report.page
    assert any(text.startswith("A habit ma") for text in page.cautions)
    assert list(report.comparison.index) == ["decay", "delta"]


def test_guessers_are_counted_and_set_apart(learners):
    table = pd.concat([learners, simulated("random", {}, 6, first=101)])
    page = bayesrl.analyse(table, ["delta"], seed=1).page
    assert any(text.startswith("Guessers matter: 6 of the 20 people") for text in page.cautions)
    (apart,) = (b.data for b in page.blocks if getattr(b, "name", "") == "without_guessers")
    alone = bayesrl.fit(learners, "delta", seed=1).summary().loc[["group_alpha", "group_c"]]
    assert list(apart["mean_apart"]) == pytest.approx(list(alone["mean"]), abs=0.01)
    assert "predicts at least as well" in " ".join(page.findings)


def test_a_lead_that_comes_from_guessers_is_gone_without_them(learners):
    table = pd.concat([learners, simulated("random", {}, 6, first=101)])
    rival = bayesrl.get_model("delta", fixed={"alpha": 0.4, "c": 1.8}, name="known")
    lapsing = bayesrl.get_model("delta", fixed={"alpha": 0.4})
    report = bayesrl.analyse(table, [lapsing, rival], seed=1)
    assert report.comparison.index[0] == "delta"
    assert "With them set apart, delta has no clear lead" in " ".join(report.page.cautions)
    assert "Guessers do not" in " ".join(bayesrl.analyse(learners, [rival], seed=1).page.findings)


def test_a_poor_winner_leaves_much_unexplained_and_a_quick_report_does_not_ask(learners, tmp_path):
    fit = bayesrl.fit(learners, "sample_average", seed=1)
    assert "Much is left unexplained" in " ".join(bayesrl.write_report(fit, tmp_path).page.cautions)
    quick = str(bayesrl.write_report(tmp_path, tmp_path, quick=True))
    assert "no objection" in quick and "unexplained" not in quick


def test_the_benchmark_sees_no_future():
    trials = bayesrl.simulate("two_step", "random", n_subjects=12, seed=1)
    assert benchmark_scores(trials, 1)["loo"].sum() < -trials.n_choices.sum() * 0.6931


def test_a_study_file_asks_for_a_mixture_and_a_derived_quantity(learners, tmp_path):
    learners.to_csv(tmp_path / "lab.csv", index=False)
    (tmp_path / "study.toml").write_text(
        'models = ["delta", { mixture = ["delta", "random"], name = "some guess" }]\n'
        '[data]\nfiles = "lab.csv"\n[derived]\ntheta = "3^c - 1"\n'
    )
    bayesrl.analyse(tmp_path / "study.toml", out=tmp_path / "out", seed=1, quick=True)
    theta = pd.read_csv(tmp_path / "out/tables/derived_group.csv").iloc[0]
    assert theta["lower"] < 3**1.8 - 1 < theta["upper"]
    (members,) = (tmp_path / "out/tables").glob("membership_*.csv")
    assert pd.read_csv(members)["p_delta"].min() > 0.9
    assert (
        "Derived quantities"
        in bayesrl.write_report(tmp_path / "out", tmp_path / "again").path.read_text()
    )
