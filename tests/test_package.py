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


def test_a_search_app_loads_no_data_frame_or_sql_library_and_help_loads_nothing():
    heavy = {"duckdb", "pandas", "pyarrow", "matplotlib", "sklearn", "scipy"}
    assert heavy.isdisjoint(python("from es_rank import AsyncRanker, Ranker; import sys; print(*sys.modules)").split())
    loaded = python("from es_rank.cli.main import parser; parser(); import sys; print(*sys.modules)").split()
    assert (heavy | {"numpy", "pydantic", "jinja2", "opensearchpy"}).isdisjoint(loaded)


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
