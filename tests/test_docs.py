"""The manual's examples run."""

import json
import random
import re
import shlex
import tomllib
from pathlib import Path

import pytest

from docs.example_app import SearchApp
from es_rank import Config
from es_rank.cli.parser import parser
from es_rank.scoring.boost import Boost
from es_rank.stored.model import Fit, Model
from es_rank.stored.queries import QueryEvidence
from tests.serving.test_personal import SETTINGS, history
from tests.support.logs import write_csv
from tests.support.shop import shoes

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
@pytest.mark.needs("painless")
def test_python_examples_run_on_a_real_engine(page, new_shop, url, client, tmp_path, monkeypatch, caplog):
    shop = new_shop(shoes(12))
    shop.update(history(), settings=SETTINGS)
    monkeypatch.chdir(tmp_path)
    Path("logs").mkdir()
    write_csv(Path("logs/day.csv"), history())
    Path("es-rank.toml").write_text("w = 0.3")
    names = {"client": client, "my_documents": shoes(12)}
    for code in blocks(page, "python"):
        exec(code.replace('"products"', json.dumps(shop.name)).replace("http://localhost:9200", url), names)
    assert not [each.message for each in caplog.records if each.name == "es_rank" and each.levelname == "WARNING"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_settings_load_and_links_lead_somewhere(page):
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        if line.startswith("es-rank "):
            assert parser().parse_args(shlex.split(line, comments=True)[1:]).command
    for text in blocks(page, "toml"):
        Config(**tomllib.loads(text))
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        headings = re.findall(r"^#+ (.*)", (page.parent / (file or page.name)).read_text(), re.M)
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_scores_example_is_what_the_code_gives():
    fit = Fit("rate", prior=0.1, strength=30, k=0.1, p99=0.4, pair_prior=0.1, pair_strength=10, examination=[1.0])
    boost = Boost(Config(), Model("v", 0, fit), QueryEvidence(["trainer", "sandal"], [32, 4.5], [100, 100]))
    rows = re.findall(r"\| ([\d.]+) \| ([\d.]+) \| ([\d.]+) \| ([\d.]+) \|", (ROOT / "docs/score.md").read_text())
    for row, (key, lift) in zip(rows, {"trainer": 3, "new": 1, "sandal": 0.5}.items(), strict=True):
        relevance, popularity, query, score = map(float, row)
        assert boost.parts([key], lift) == pytest.approx({"popularity": popularity, "query": query}, rel=0.03)
        assert score == round(relevance * popularity * query, 1)


def test_the_example_app_learns_what_people_want(new_shop, client, tmp_path):
    shop, rng = new_shop(shoes(14)), random.Random(0)
    app = SearchApp(client, shop.name, tmp_path)
    for day in range(3):
        for visit in range(150):
            for result in app.search("shoes", f"{day}-{visit}"):
                shown = result["impression"]
                if rng.random() < (0.9 if shown["doc_id"] == "d12" else 0.1) / shown["position"] ** 0.5:
                    app.click(shown)
        app.nightly()
    # It began beyond the first page, where only exploration could find it.
    assert "d12" in [result["impression"]["doc_id"] for result in app.search("shoes", "last")[:2]]
