"""First-passage densities in high precision, straight from their definitions."""

import mpmath as mp


def log_wiener(time, drift, threshold, start=0.5):
    """By the method of images alone, with enough digits that its terms may cancel."""
    with mp.workdps(30 + int(2.2 * time / threshold**2)):
        t, v, a, d = mp.mpf(time), mp.mpf(drift), mp.mpf(threshold), 1 - mp.mpf(start)
        n = 4 + int(2.5 * time / threshold**2)
        images = (a * (d + 2 * k) for k in range(-n, n + 1))
        series = mp.fsum(x * mp.exp(-x * x / (2 * t)) for x in images)
        return float(mp.log(series / mp.sqrt(2 * mp.pi * t**3)) + v * a * d - v * v * t / 2)


def wiener_density(time, *arguments):
    return float(mp.exp(log_wiener(time, *arguments))) if time > 0 else 0.0


def log_race(time, speeds, thresholds, start_range):
    """That the first racer wins at this time, given that one finishes (Brown & Heathcote 2008)."""
    with mp.workdps(60):
        t, spread, result = mp.mpf(time), mp.mpf(start_range), mp.mpf(1)
        for i, (v, gap) in enumerate(zip(speeds, thresholds, strict=True)):
            low, high = gap / t - v, (gap + spread) / t - v
            if i == 0:
                mass = mp.ncdf(-low) - mp.ncdf(-high)
                result *= (v * mass + mp.npdf(low) - mp.npdf(high)) / spread
            else:
                ends = [z * mp.ncdf(z) + mp.npdf(z) for z in (low, high)]
                result *= t / spread * (ends[1] - ends[0])
        return float(mp.log(result / (1 - mp.fprod(mp.ncdf(-v) for v in speeds))))
