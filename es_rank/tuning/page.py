"""The advice as one self-contained HTML page."""

from pathlib import Path

from es_rank import charts
from es_rank.rendering import render
from es_rank.tuning.advice import Advice


def write_page(path: Path, advice: Advice, index: str, measure: str) -> None:
    marked = {
        "Served the logs" if advice.launched else "Plain search": advice.current,
        "Recommended" if advice.recommended else "Best candidate": advice.best,
    }
    if advice.configured not in marked.values():
        marked["Yours"] = advice.configured
    chart = charts.trade_off(
        [(trial.coverage, trial.gain) for trial in advice.trials],
        {name: (trial.coverage, trial.gain) for name, trial in marked.items()},
        f"Gain in {measure}",
    )
    path.write_text(render("pages/tune.html.j2", r=advice, index=index, chart=chart, marked=marked), encoding="utf-8")
