import json
from pathlib import Path

import arviz as az
import h5netcdf
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayesrl
from tests.oracles import irregular_table


@pytest.fixture(scope="module")
def fit():
    table = irregular_table(np.random.default_rng(0), [30, 40, 20])
    table["subject"] = table["subject"].map({"s0": "007", "s1": "../é <b>", "s2": "1" * 20})
    model = bayesrl.get_model("delta", priors={"mu_c": "Normal(-1, 0.5)"}, ranges={"c": (0, 3)})
    return bayesrl.fit(table, model, seed=5)


@pytest.fixture
def path(fit, tmp_path):
    return fit.save(tmp_path / "new folder" / "fit.nc")


def test_a_saved_fit_comes_back_whole(fit, path):
    loaded = bayesrl.load_fit(path)
    xr.testing.assert_equal(loaded.posterior, fit.posterior)
    pd.testing.assert_frame_equal(loaded.trials.table, fit.trials.table)
    pd.testing.assert_frame_equal(loaded.subject_summary(), fit.subject_summary())
    pd.testing.assert_frame_equal(bayesrl.compare([loaded]), bayesrl.compare([fit]))
    assert (str(loaded.model), loaded.settings) == (str(fit.model), fit.settings)
    assert bayesrl.load_fit(loaded.save(path)).trials.fingerprint == fit.trials.fingerprint


def test_plain_arviz_opens_it(path):
    with az.from_netcdf(path) as idata:
        assert "alpha[007]" in az.summary(idata).index
        assert idata.attrs["format_version"] == 2
        assert json.loads(idata.attrs["sampling"])["seed"] == 5
        assert {"bayesrl", "pymc", "numba"} <= json.loads(idata.attrs["versions"]).keys()


def test_a_stored_rule_can_hold_nothing_but_arithmetic(path):
    with h5netcdf.File(path, "a") as file:
        file.attrs["model"] = file.attrs["model"].replace('"mul"', '"emit"')
    with pytest.raises(bayesrl.BayesrlError, match="unknown step 'emit'"):
        bayesrl.load_fit(path)


def test_a_newer_format_is_refused(path):
    with h5netcdf.File(path, "a") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(bayesrl.BayesrlError, match="Upgrade bayesrl"):
        bayesrl.load_fit(path)


def flip_a_draw(content, fit):
    position = content.index(fit.posterior["c"].values[0, 0, 0].tobytes())
    return content[:position] + bytes([content[position] ^ 1]) + content[position + 1 :]


@pytest.mark.parametrize(
    "damage", [lambda c, _: b"", lambda c, _: c[: len(c) // 2], lambda c, _: b"a,b\n", flip_a_draw]
)
def test_a_damaged_file_gets_a_clear_error(fit, path, damage):
    path.write_bytes(damage(path.read_bytes(), fit))
    with pytest.raises(bayesrl.BayesrlError, match="damaged"):
        bayesrl.load_fit(path)


def test_a_full_disk_leaves_the_earlier_file(fit, path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(bayesrl.BayesrlError, match="No space left"):
        fit.save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_tilde_means_the_home_folder(fit, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    assert fit.save("~/fit.nc") == tmp_path / "fit.nc"
    assert bayesrl.load_fit("~/fit.nc").settings == fit.settings


def test_a_fit_saved_in_format_1_still_opens_whole():
    """The file holds a short fit of simulated trials. Never write it again."""
    old = bayesrl.load_fit(Path(__file__).with_name("format_1.nc"))
    assert (len(old.trials), old.trials.options, old.settings.seed) == (40, ("1", "2"), 1)
    assert (old.structure.formulas, old.structure.correlated) == ({"c": "group + visit"}, True)
    means = old.summary()["mean"]
    assert means["effect_c[group: b - a]"] == pytest.approx(0.16184599466837793)
    assert means["correlation[c[visit=early] ~ c[visit=late]]"] == pytest.approx(0.0984345993782928)
    first_draw = old.hierarchy.likelihood().total(0, old.sampled()[1][:1, 0])
    assert first_draw == pytest.approx(-5.55562394)


EDITS = {
    "thinned": lambda posterior: posterior.isel(draw=slice(None, None, 2)),
    "a variable dropped": lambda posterior: posterior.drop_vars("mu_c"),
    "some subjects": lambda posterior: posterior.isel(subject=[0]),
    "rescaled": lambda posterior: posterior.assign(c=posterior["c"] * 2),
    "transposed": lambda posterior: posterior.transpose(),
    "a note added": lambda posterior: posterior.assign(note="mine"),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_fit_is_refused_by_name(path, edit):
    tree = xr.load_datatree(path)
    tree["posterior"] = xr.DataTree(EDITS[edit](tree["posterior"].to_dataset()).drop_encoding())
    tree.to_netcdf(path)
    with pytest.raises(bayesrl.BayesrlError, match="was edited"):
        bayesrl.load_fit(path)
