"""Queries in three bands, by how much their click entropy lets them be personalised."""

BANDS = ("low", "middle", "high")


def band_of(ambiguity: float) -> str:
    """Low is a query with one clear answer or little history, which is never personalised."""
    return "low" if ambiguity == 0 else "middle" if ambiguity < 0.6 else "high"
