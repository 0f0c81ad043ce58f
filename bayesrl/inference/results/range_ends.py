"""Finding group estimates that press against an end of their range."""

import numpy as np
import xarray as xr
from scipy.special import ndtr

from bayesrl.inference.results.posterior import flatten
from bayesrl.modeling.mixture import AnyModel
from bayesrl.stats.intervals import interval

# An estimate presses against an end if it is within this share of the range of it, and its 95%
# interval puts that distance anywhere within this factor. A small value that is well measured,
# such as the inverse temperature for large rewards, does not press until it is within the last.
_NEAR, _VAGUE, _AT = 0.025, 5, 0.001


def describe_range_ends(model: AnyModel, posterior: xr.Dataset) -> list[str]:
    """Give a sentence for each group median, overall or at a level, that is at an end."""
    sentences = []
    for p in (p for p in model.free if p.link == "probit"):
        names = [name for name in (f"mu_{p.name}", f"mu_{p.name}_by_level") if name in posterior]
        draws = np.concatenate([flatten(posterior[name])[1] for name in names], axis=2)
        probits = np.median(draws, axis=(0, 1))
        nearest, farthest = interval(ndtr(-np.sign(probits) * draws), (0, 1))
        pressing = probits[ndtr(-abs(probits)) < np.where(farthest > _VAGUE * nearest, _NEAR, _AT)]
        part, declared = model.origins[p.name]
        if part.choice.lapse.is_leaf("parameter", declared.name) and p.lower == 0:
            # Hardly any lapses are a finding, and no range could allow fewer.
            pressing = pressing[pressing > 0]
        if pressing.size:
            furthest = pressing[abs(pressing).argmax()]
            sentences.append(
                f"The group's {p.name} ({p.from_link(furthest):.3g}) presses against the "
                f"{'upper' if furthest > 0 else 'lower'} end of its range {p.range_text}, so the "
                "range may limit the fit, and the other estimates may be making up for it."
            )
    return sentences
