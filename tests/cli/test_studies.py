import pandas as pd
import pytest

import bayesrl
from bayesrl.workflow import many_fits

QUICK = "--draws 50 --chains 2 --max-rounds 1 --cores 1"


@pytest.fixture
def run(run):
    return lambda line, code=0: run(f"{line} {QUICK}", code)


def test_an_interrupted_comparison_resumes_and_its_fits_are_recovered(run, tmp_path, monkeypatch):
    bayesrl.simulate("bandit", "delta", n_subjects=3, seed=1).to_frame().to_csv(
        "d.csv", index=False
    )
    line, seeds = "compare d.csv --models delta,random --out fitted", []

    def interrupted(hierarchy, settings, show, sample=many_fits.sample):
        seeds.append(settings.seed)
        if len(seeds) == 2:
            raise KeyboardInterrupt
        return sample(hierarchy, settings, show)

    monkeypatch.setattr(many_fits, "sample", interrupted)
    run(line, code=130)
    assert "delta: resumed" in run(line)
    assert seeds == [bayesrl.load_fit("fitted/fits/delta.nc").settings.seed] * 3
    assert not (tmp_path / "fitted" / ".bayesrl-resume").exists()

    assert "would be lost" in run("recover fitted --out fitted", code=1)
    assert "By BIC" in run("recover fitted --replicates 1 --out recovered")
    assert "posterior of its fit" in (tmp_path / "recovered" / "report.html").read_text("utf-8")
    assert set(pd.read_csv("recovered/tables/recovery.csv")["method"]) == {"hierarchical", "mle"}


def test_a_plan_covers_its_grid(run):
    run("plan bandit --models delta,random --subjects 3 --trials 10,20 --replicates 1 --out o")
    table = pd.read_csv("o/tables/plan.csv")
    assert len(table) == 8 and set(table["trials"]) == {10, 20} and table["simulated"].all()
