import pytest
from hypothesis import given
from hypothesis import strategies as st

from es_rank import Config, ConfigError
from es_rank.stored.queries import normalise_query


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"half_life": 3}, "Did you mean 'half_life_days'"),
        ({"w": -1}, "'w' is -1"),
        ({"w": "0.3"}, "'w'"),
        ({"w": True}, "'w'"),
        ({"k": 0}, "'k'"),
        ({"explore": float("nan")}, "'explore'"),
        ({"transform": "cubic"}, "'saturation' or 'log'"),
        ({"columns": {"sku": "x"}}, "columns.sku"),
        ({"business": {"margin": {"w": 0.1}}}, "either `field` or `filter`"),
        ({"business": {"query": {"w": 0.1, "field": "x"}}}, "built-in"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(ConfigError, match=message):
        Config(**settings)


def test_toml_has_the_same_names(tmp_path):
    (tmp_path / "a.toml").write_text("\ufeffw = 1\n[business.sale]\nw = 0.2\nfilter = { term = { sale = true } }\n")
    assert Config.load(tmp_path / "a.toml") == Config(
        w=1, business={"sale": {"w": 0.2, "filter": {"term": {"sale": True}}}}
    )


VALUES = st.sampled_from(
    [
        "1",
        "-1",
        "nan",
        "inf",
        "1e400",
        "true",
        '"x"',
        "[1, 2]",
        "[[]]",
        "{ a = 1 }",
        "{ a = { w = 1 } }",
        "2026-01-01",
    ]
) | st.text(max_size=5)


@given(
    st.lists(st.tuples(st.sampled_from([*Config.model_fields, "self", "a.b"]), VALUES), max_size=3),
    st.binary(max_size=3),
)
def test_fuzzed_files_load_or_name_the_file(tmp_path, lines, tail):
    path = tmp_path / "fuzzed.toml"
    path.write_bytes("".join(f"{name} = {value}\n" for name, value in lines).encode() + tail)
    try:
        config = Config.load(path)
    except ConfigError as error:
        assert "fuzzed.toml" in str(error)
    else:
        assert config.replace() == config


@given(st.text())
def test_normalising_a_query_twice_changes_nothing(query):
    assert normalise_query(normalise_query(query)) == normalise_query(f" {query}\n")
