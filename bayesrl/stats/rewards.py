"""Where rewards lie and how far apart, in a way that a few extreme ones cannot move."""

import numpy as np

# The bulk is this share of the rewards that differ from the median. A reward is extreme at the
# first of these times the bulk's distance from the median, or at the second if few are so far out.
# The Iowa Gambling Task's large losses are neither: they are what the task is about.
_BULK, _EXTREME, _FAR = 0.9, 10, 2
_FEW, _FEW_SHARE = 3, 0.01
# Gaps are measured between this many evenly spaced ranks.
_RANKS = 256
# A gap under this share of the range is rounding, or too small for any choice to follow.
_NO_GAP = 1e-4


def ordinary(rewards: np.ndarray) -> np.ndarray:
    """Sort the rewards, leaving out NaN and the extreme ones. With none left, give a lone 0."""
    shown = np.sort(rewards[~np.isnan(rewards)])
    if not shown.size:
        return np.zeros(1)
    distance = abs(shown - shown[(len(shown) - 1) // 2])
    if not distance.any():
        return shown
    bulk = np.quantile(distance[distance > 0], _BULK, method="lower")
    few = np.count_nonzero(distance > _FAR * bulk) <= max(_FEW, _FEW_SHARE * len(shown))
    return shown[distance <= (_FAR if few else _EXTREME) * bulk]


def middle_reward(rewards: np.ndarray) -> float:
    """Give the midpoint of two distinct ordinary rewards, or the mean of more."""
    kept = ordinary(rewards)
    return float((kept[0] + kept[-1]) / 2 if _has_two_values(kept) else kept.mean())


def typical_gap(rewards: np.ndarray) -> float:
    """Give the geometric mean of the gaps between unequal ordinary rewards.

    Unlike their range, it leaves both small and large stakes within an inverse temperature's reach.
    Wins and losses of one size are measured by that size, as is usual for rewards of ±1.
    """
    kept = ordinary(rewards)
    sizes = abs(kept[kept != 0])
    if not sizes.size or sizes.min() == sizes.max():
        return float(sizes.max(initial=0)) or 1.0
    span = kept[-1] - kept[0]
    if _has_two_values(kept):
        return float(span)
    ranked = kept[np.linspace(0, len(kept) - 1, min(len(kept), _RANKS)).round().astype(int)]
    gaps = np.subtract.outer(ranked, ranked)
    return float(np.exp(np.log(gaps[gaps > _NO_GAP * span]).mean()))


def _has_two_values(ordered: np.ndarray) -> bool:
    return bool(((ordered == ordered[0]) | (ordered == ordered[-1])).all())
