"""A simulation's results as one self-contained HTML page, or as its chart alone."""

from pathlib import Path

from es_rank import charts
from es_rank.rendering import render
from es_rank.simulation.comparison import Simulation


def write_page(path: Path, simulation: Simulation) -> None:
    days = range(1, simulation.scenario.days + 1)
    series = {each.name: each.daily_ndcg for each in simulation.standings}
    chart = charts.lines(days, series, "Day", "nDCG@10", from_zero=False, wide=True)
    page = chart if path.suffix == ".svg" else render("pages/simulate.html.j2", r=simulation, chart=chart)
    path.write_text(page, encoding="utf-8")
