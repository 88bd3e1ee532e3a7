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
from tests.serving.test_personal import SETTINGS, history
from tests.support.logs import write_csv
from tests.support.shop import shoes

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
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
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists()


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
