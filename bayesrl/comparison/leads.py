"""One model's lead over another, and whether it is clear."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesrl.comparison.loo import total_se
from bayesrl.stats.intervals import margin

# A smaller difference in elpd is of no practical account, whatever its standard error.
MIN_DIFFERENCE = 4.0


class Lead(NamedTuple):
    """A difference in elpd, and half the width of its 95% interval."""

    points: float
    margin: float

    @classmethod
    def of(cls, first: pd.DataFrame, second: pd.DataFrame) -> "Lead":
        """Take two tables of `elpd`."""
        gaps = pd.Series(first["loo"].to_numpy() - second["loo"].to_numpy())
        errors = [
            total_se(gaps),
            *(np.linalg.norm(x["integration_error"]) for x in (first, second)),
        ]
        return cls(gaps.sum(), margin(float(np.linalg.norm(errors)), len(gaps)))

    @property
    def ahead(self) -> bool:
        """Whether the first is clearly the better."""
        return bool(self.points > np.maximum(self.margin, MIN_DIFFERENCE))

    @property
    def behind(self) -> bool:
        """Whether the second is."""
        return Lead(-self.points, self.margin).ahead
