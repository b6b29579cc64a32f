"""Confidence intervals."""


def share_interval(share: float, size: float, confidence: float = 0.95) -> tuple[float, float]:
    """Return Clopper and Pearson's interval. For a weighted share, `size` is Kish's: sum(w)² / sum(w²)."""
    from scipy.special import betaincinv

    hits, misses, tail = share * size, (1 - share) * size, (1 - confidence) / 2
    low = float(betaincinv(hits, misses + 1, tail)) if hits else 0.0
    return low, float(betaincinv(hits + 1, misses, 1 - tail)) if misses else 1.0
