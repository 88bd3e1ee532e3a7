import re
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder
from importlinter.cli import lint_imports

from es_rank import Config

ROOT = Path(__file__).resolve().parent.parent


def python(code, folder=ROOT):
    return subprocess.run([sys.executable, "-c", code], cwd=folder, check=True, capture_output=True, text=True).stdout


def test_imports_run_one_way():
    assert lint_imports(str(ROOT / "pyproject.toml"), no_cache=True) == 0


def test_a_search_app_loads_only_what_a_search_uses_and_help_loads_nothing():
    heavy = {"duckdb", "pandas", "pyarrow", "matplotlib", "sklearn", "scipy"}
    loaded = python("from es_rank import AsyncRanker, Ranker; import sys; print(*sys.modules)").split()
    assert (heavy | {"tqdm", "msgspec", "filelock", "opensearchpy"}).isdisjoint(loaded)
    ours = {name.removeprefix("es_rank.") for name in loaded if name.startswith("es_rank.")}
    beside_the_search = {name for name in ours if name.split(".")[0] not in ("serving", "page", "scoring", "stored")}
    assert beside_the_search == {"config", "dsl", "errors", "log", "rendering", "engine", "engine.client"}
    loaded = python("from es_rank.cli.main import parser; parser(); import sys; print(*sys.modules)").split()
    assert (heavy | {"numpy", "pydantic", "jinja2", "opensearchpy"}).isdisjoint(loaded)


def test_sql_names_no_table_that_it_was_not_handed():
    texts = {
        file: re.sub(r"\{#.*?#\}", "", file.read_text(), flags=re.S) for file in ROOT.glob("templates/sql/**/*.j2")
    }
    texts |= {file: file.read_text() for file in ROOT.glob("es_rank/**/*.py")}
    for file, sql in texts.items():
        own = set(re.findall(r"(\w+) AS (?:NOT )?(?:MATERIALIZED )?\(", sql))
        named = re.findall(r"(?<!DISTINCT )\b(?:FROM|JOIN|INTO|UPDATE|TABLE|VIEW) ([a-z_]+)\b(?!\()", sql)
        assert set(named) <= own, file


def test_every_folder_says_what_it_is_for():
    assert all(file.read_text().startswith('"""') for file in (ROOT / "es_rank").rglob("__init__.py"))


def test_the_wheel_finds_its_templates_outside_the_checkout(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    zipfile.ZipFile(wheel).extractall(tmp_path)
    (tmp_path / "log.csv").write_text("doc_id,clicked\na,1\n")
    location, clicks = python(
        "import es_rank; print(es_rank.__file__, es_rank.check('log.csv').clicks)", tmp_path
    ).split()
    assert (Path(location).parent.parent, clicks) == (tmp_path, "1")
    assert (tmp_path / "es_rank/py.typed").exists()


def test_every_setting_is_in_the_manual():
    documented = re.findall(r"^\| `(\w+)`", (ROOT / "docs/settings.md").read_text(), re.M)
    assert set(Config.model_fields) <= set(documented)


def test_no_extra_holds_elasticsearchs_client_below_9():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert [name for name, needs in extras.items() if any("elasticsearch-dsl" in each for each in needs)] == ["dev"]
