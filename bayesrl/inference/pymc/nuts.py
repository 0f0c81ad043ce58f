"""Sampling the PyMC model with nutpie."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import nutpie

from bayesrl.engine.slopes import check_gradient
from bayesrl.inference.hierarchy import Draws, Hierarchy
from bayesrl.inference.pymc.model import build_pymc_model
from bayesrl.inference.results.coded import decoded
from bayesrl.inference.settings import Sampling
from bayesrl.jit import available_cores


def nuts_rounds(hierarchy: Hierarchy, settings: Sampling, show: bool) -> Iterator[Draws]:
    """Give one run a round, each longer and with smaller steps than the last."""
    check_gradient(hierarchy.model)
    compiled = nutpie.compile_pymc_model(build_pymc_model(hierarchy, scan=False))
    seeds = np.random.SeedSequence(settings.seed).generate_state(len(settings.lengths))
    for number, (length, seed) in enumerate(zip(settings.lengths, seeds, strict=True)):
        trace = nutpie.sample(
            compiled,
            draws=length,
            tune=1000,
            chains=settings.chains,
            cores=settings.cores or available_cores(),
            seed=int(seed),
            target_accept=1 - 0.15 / 3**number,
            progress_bar=show,
            save_warmup=False,
        )
        # nutpie answers Ctrl-C by returning the draws so far.
        posterior = trace["posterior"].to_dataset()
        if posterior.sizes.get("draw", 0) < length or posterior.isnull().any().to_dataarray().any():
            raise KeyboardInterrupt
        stats = trace["sample_stats"].to_dataset().drop_attrs()
        kept = [name for name in ("diverging", "energy", "step_size", "n_steps") if name in stats]
        yield replace(decoded(hierarchy, posterior), stats=stats[kept])
