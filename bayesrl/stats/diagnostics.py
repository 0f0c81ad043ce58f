"""Rank-normalised R-hat and effective sample sizes for many quantities at once.

The estimators are those of Vehtari, Gelman, Simpson, Carpenter & Bürkner (2021),
"Rank-normalization, folding, and localization: an improved R-hat for assessing convergence of
MCMC", Bayesian Analysis 16(2), 667-718, with ArviZ's conventions for ties and odd lengths.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from bayesrl.errors import BayesrlError
from bayesrl.jit import compiled, thread_map

# The paper looks at the 5% and 95% quantiles and ArviZ, by default, at 11% and 89%.
_TAIL_PROBABILITIES = (0.05, 0.95, 1 - 0.89, 0.89)
_MIN_DRAWS = 4
_CHUNK_VALUES = 2**16
# Past this lag one Fourier transform is cheaper than going on lag by lag.
_DIRECT_LAGS = 200
_NEEDS_MORE_LAGS = -1.0


class Diagnostics(NamedTuple):
    """Convergence diagnostics, each an array with one entry a quantity."""

    r_hat: np.ndarray
    ess_bulk: np.ndarray
    ess_tail: np.ndarray


def diagnose(draws: ArrayLike, cores: int | None = None) -> Diagnostics:
    """Compute R-hat, bulk ESS and tail ESS of every quantity.

    Parameters
    ----------
    draws
        Posterior draws, indexed ``[chain, draw, quantity]``.
    cores
        Threads to use; all available by default.

    Returns
    -------
    Diagnostics
        ``ess_tail`` is the smallest over the 5%, 11%, 89% and 95% quantiles, so it is never above
        the paper's figure or ArviZ's default. ``r_hat`` is NaN for a single chain and for a
        constant quantity. All three are NaN for a quantity with a NaN, and for chains of fewer
        than four draws.
    """
    values = np.asarray(draws)
    if values.ndim != 3:
        raise BayesrlError(f"Draws must be indexed [chain, draw, quantity], not {values.shape}.")
    n_chains, n_draws, n_quantities = values.shape
    if n_draws < _MIN_DRAWS or values.size == 0:
        return Diagnostics(*np.full((3, n_quantities), np.nan))

    # Tied draws share their mean rank, so the table goes in half ranks.
    n_kept = n_chains * (n_draws // 2) * 2
    scores = ndtri((np.arange(2, 2 * n_kept + 1) / 2 - 3 / 8) / (n_kept + 1 / 4))
    slots = _split_slots(n_chains, n_draws)
    step = max(1, _CHUNK_VALUES // slots.size)
    chunks = [values[:, :, start : start + step] for start in range(0, n_quantities, step)]
    parts = thread_map(partial(_diagnose_chunk, slots=slots, scores=scores), chunks, cores)
    return Diagnostics(*np.concatenate(parts, axis=1))


def _split_slots(n_chains: int, n_draws: int) -> np.ndarray:
    """Give each draw's place among the half chains; -1 drops the middle of an odd chain."""
    kept = np.ones((n_chains, n_draws), dtype=bool)
    kept[:, n_draws // 2] = n_draws % 2 == 0
    return np.where(kept.ravel(), np.cumsum(kept) - 1, -1)


def _diagnose_chunk(chunk: np.ndarray, slots: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Stack the three diagnostics of a few quantities."""
    n_chains, n_draws, n_quantities = chunk.shape
    rows = np.ascontiguousarray(chunk.transpose(2, 0, 1), dtype=float).reshape(n_quantities, -1)
    orders = np.argsort(rows, axis=1)
    series = np.empty((1 + len(_TAIL_PROBABILITIES), 2 * n_chains, n_draws // 2))
    result = np.full((3, n_quantities), np.nan)
    ess = np.empty(len(series))
    quantity = 0
    while (quantity := _scan(rows, orders, (slots, scores), quantity, series, ess, result)) >= 0:
        for slow in np.flatnonzero(ess == _NEEDS_MORE_LAGS):
            ess[slow] = _ess(series[slow], _autocovariances(series[slow]))
        result[1:, quantity] = ess[0], ess[1:].min()
        quantity += 1
    if n_chains == 1:
        result[0] = np.nan
    return result


def _autocovariances(chains: np.ndarray) -> np.ndarray:
    """Compute the autocovariance at every lag, averaged over chains."""
    n_draws = chains.shape[1]
    padded = 1 << (2 * n_draws - 1).bit_length()
    spectrum = np.fft.rfft(chains - chains.mean(axis=1, keepdims=True), padded)
    return np.fft.irfft((np.abs(spectrum) ** 2).mean(axis=0), padded)[:n_draws] / n_draws


@compiled
def _scan(
    rows: np.ndarray,
    orders: np.ndarray,
    tables: tuple[np.ndarray, np.ndarray],
    start: int,
    series: np.ndarray,
    ess: np.ndarray,
    result: np.ndarray,
) -> int:
    """Fill in quantities from ``start``; return the first that mixes slowly, or -1 when done."""
    for quantity in range(start, len(rows)):
        row, order = rows[quantity], orders[quantity]
        if np.isnan(row[order[-1]]):
            continue
        result[0, quantity] = _transform(row, order, tables[0], tables[1], series)
        for index in range(len(series)):
            ess[index] = _ess(series[index], np.empty(0))
        if ess.min() == _NEEDS_MORE_LAGS:
            return quantity
        result[1, quantity] = ess[0]
        result[2, quantity] = ess[1:].min()
    return -1


@compiled
def _transform(
    row: np.ndarray, order: np.ndarray, slots: np.ndarray, scores: np.ndarray, series: np.ndarray
) -> float:
    """Write one quantity's normal scores and tail indicators to ``series``; return its R-hat."""
    flat = series.reshape(len(series), -1)
    n_kept = flat.shape[1]
    ranked, places = np.empty(n_kept), np.empty(n_kept, np.int64)
    count = 0
    for draw in order:
        if slots[draw] >= 0:
            ranked[count], places[count] = row[draw], slots[draw]
            count += 1

    distances, folded_places = _fold(ranked, places)
    _score(distances, folded_places, scores, flat[0])
    folded = _r_hat(series[0])
    _score(ranked, places, scores, flat[0])
    bulk = _r_hat(series[0])

    for index, probability in enumerate(_TAIL_PROBABILITIES):
        quantile = _quantile(row, order, probability)
        # An indicator and its complement have one ESS, so mark the side with fewer draws.
        indicator = flat[index + 1]
        indicator[:] = 0.0
        lower = probability < 0.5
        for step in range(n_kept):
            rank = step if lower else n_kept - 1 - step
            if (ranked[rank] <= quantile) != lower:
                break
            indicator[places[rank]] = 1.0
    return folded if folded > bulk else bulk


@compiled
def _quantile(row: np.ndarray, order: np.ndarray, probability: float) -> float:
    """Interpolate a quantile from the nearer neighbour, which rounds as NumPy does."""
    position = (row.size - 1) * probability
    below = int(position)
    low, high, share = row[order[below]], row[order[below + 1]], position - below
    return low + (high - low) * share if share < 0.5 else high - (high - low) * (1 - share)


@compiled
def _fold(ranked: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort the distances from the median by merging its two sides, which are sorted already."""
    size = ranked.size
    left, right = size // 2 - 1, size // 2
    median = (ranked[left] + ranked[right]) / 2
    distances, folded_places = np.empty(size), np.empty(size, np.int64)
    for index in range(size):
        nearer = median - ranked[max(left, 0)] <= ranked[min(right, size - 1)] - median
        go_left = (right == size) | (nearer & (left >= 0))
        source = left if go_left else right
        distances[index], folded_places[index] = abs(ranked[source] - median), places[source]
        left -= go_left
        right += 1 - go_left
    return distances, folded_places


@compiled
def _score(ranked: np.ndarray, places: np.ndarray, scores: np.ndarray, out: np.ndarray) -> None:
    """Put each sorted value's normal score at its place in the chains."""
    first = 0
    for last in range(ranked.size):
        if last + 1 == ranked.size or ranked[last + 1] != ranked[last]:
            for tied in range(first, last + 1):
                out[places[tied]] = scores[first + last]
            first = last + 1


@partial(compiled, fastmath={"reassoc", "contract"})
def _centre(chains: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the chains less their means, and the variance between those means."""
    n_chains, n_draws = chains.shape
    centred, means = np.empty_like(chains), np.empty(n_chains)
    for chain in range(n_chains):
        total = 0.0
        for draw in range(n_draws):
            total += chains[chain, draw]
        mean = means[chain] = total / n_draws
        for draw in range(n_draws):
            centred[chain, draw] = chains[chain, draw] - mean
    return centred, means.var() * n_chains / (n_chains - 1)


@partial(compiled, fastmath={"reassoc", "contract"})
def _autocovariance(centred: np.ndarray, lag: int) -> float:
    """Compute the autocovariance at one lag, averaged over chains."""
    total = 0.0
    for chain in range(len(centred)):
        early, late = centred[chain], centred[chain, lag:]
        for draw in range(late.size):
            total += early[draw] * late[draw]
    return total / centred.size


@compiled
def _r_hat(chains: np.ndarray) -> float:
    """Compare the variance of all draws with the variance within chains."""
    shrinkage = 1 - 1 / chains.shape[1]
    centred, between = _centre(chains)
    return np.sqrt(shrinkage * (1 + between / _autocovariance(centred, 0)))


@compiled
def _ess(chains: np.ndarray, known: np.ndarray) -> float:
    """Sum Geyer's initial monotone sequence, working out lags as needed unless they are known."""
    n_draws = chains.shape[1]
    centred, between = _centre(chains)
    variance = _autocovariance(centred, 0)
    within, pooled = variance * n_draws / (n_draws - 1), variance + between
    if pooled == 0:
        return float(chains.size)

    even, odd = 1.0, 1 - (within - _autocovariance(centred, 1)) / pooled
    total, smallest, lag = 0.0, np.inf, 2
    while lag < n_draws - 2 and even + odd > 0:
        smallest = min(smallest, even + odd)
        total += smallest
        if known.size:
            first, second = known[lag], known[lag + 1]
        elif lag < _DIRECT_LAGS:
            first, second = _autocovariance(centred, lag), _autocovariance(centred, lag + 1)
        else:
            return _NEEDS_MORE_LAGS
        even, odd = 1 - (within - first) / pooled, 1 - (within - second) / pooled
        lag += 2
    last = even if even > 0 or even + odd >= 0 else 0.0
    return chains.size / max(2 * total - 1 + last, 1 / np.log10(chains.size))
