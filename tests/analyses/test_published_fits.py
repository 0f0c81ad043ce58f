"""Four other labs' models give the log-likelihoods that those labs stored."""

import pytest

from analyses import published_fits
from bayesrl.data.study import read_study_file
from bayesrl.workflow.source import listed_models, open_source


@pytest.mark.parametrize("study", published_fits.MODELS)
def test_each_person_has_the_stored_log_likelihood(shared, study):
    trials = published_fits.read(shared, study)
    for variant, model, fits in published_fits.stored_fits(shared, study):
        assert trials.n_subjects == len(fits)
        assert published_fits.largest_error(trials, model, fits) <= 1e-8, variant


@pytest.mark.parametrize("study", published_fits.MODELS)
def test_the_study_files_list_models_that_exist(shared, study):
    path = published_fits.HERE / f"{study}.toml"
    source = open_source(path, data_dir=shared / "data" / study)
    assert len(listed_models(None, source, {})) == len(read_study_file(path).models)


def test_each_rule_is_short():
    lengths = [
        len(x.read_text("utf-8").splitlines()) for x in published_fits.HERE.glob("rules/*.py")
    ]
    assert 0 < max(lengths) < 40
