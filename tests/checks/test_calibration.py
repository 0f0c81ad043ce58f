import numpy as np
import pytest

import bayesrl
from bayesrl.inference.sampler import tuning

TASK = bayesrl.get_task("reversal", trials=20, reversals=1)
# One short round keeps this quick. It is too short to be called converged.
QUICK = {"n_subjects": 3, "draws": 200, "chains": 2, "max_rounds": 1, "cores": 1}


def calibrated():
    with pytest.warns(bayesrl.ConvergenceWarning, match="they are included"):
        return bayesrl.calibrate(TASK, "delta", replicates=60, **QUICK)


def test_the_sampler_is_calibrated(tmp_path):
    study = calibrated()
    summary = study.summary().loc["delta"]
    assert {"sigma_c", "alpha, first subject", "log-likelihood, all subjects"} < {*summary.index}
    assert (summary["ranks"] == 60).all()
    assert study.passed
    assert "pass as uniform" in bayesrl.write_study(study, tmp_path).findings[0]


def test_a_broken_acceptance_rule_is_caught(monkeypatch):
    def misweighed(*arguments, fit=tuning.fit_mixtures):
        # The acceptance ratio now leaves out the density of most proposals.
        mixtures = fit(*arguments)
        return mixtures._replace(log_height=np.full_like(mixtures.log_height, -50))

    monkeypatch.setattr(tuning, "fit_mixtures", misweighed)
    study = calibrated()
    assert not study.passed
    assert study.summary()["p_adjusted"].min() < 1e-4


def test_only_the_prior_can_be_calibrated():
    with pytest.raises(bayesrl.BayesrlError, match="from the prior"):
        bayesrl.calibrate(TASK, "delta", group={"alpha": 0.3})
