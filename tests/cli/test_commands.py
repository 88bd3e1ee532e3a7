import base64
import json
import os
import signal
import ssl
import subprocess
import sys
import time

import psutil
import pytest
import trustme

from es_rank import Ranker
from es_rank.cli.main import main
from es_rank.local.node import free_port
from tests.support.logs import searches
from tests.support.proxy import Proxy, error
from tests.support.shop import SHOES, graded, shoes


@pytest.fixture
def shop(new_shop):
    return new_shop(shoes(12))


@pytest.fixture
def run(capsys, tmp_path, monkeypatch, url):
    """Returns the exit status, standard output and standard error."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ES_RANK_URL", url)
    monkeypatch.setattr("signal.signal", lambda *arguments: None)
    return lambda *arguments: (main(list(map(str, arguments))), *capsys.readouterr())


@pytest.mark.needs("painless", "mustache")
def test_every_command_in_the_order_that_a_user_meets_them(run, shop, tmp_path, client):
    index = ("--index", shop.name)
    log = shop.log([row for age in range(4) for row in graded(10, age=age)])
    (tmp_path / "body.json").write_text(json.dumps(SHOES))
    steps = [
        (("init", *index), "ok     The rescore pass"),
        (("check", log, *index), "Impressions   40,000"),
        (("rollup", log, "--output", "rolled/a.parquet"), "Wrote 40 daily counts"),
        (("update", "rolled", *index, "--dry-run"), "Dry run"),
        (("update", "rolled", *index), "Published model"),
        (("update", log, *index), "0 written"),
        (("query", "shoes", *index, "--body", "body.json"), "function_score"),
        (("search", "shoes", *index, "--size", 3), "popularity ×"),
        (("caps",), "10.40"),
        (("export", *index), "mustache"),
        (("export", *index, "--values", "values.jsonl"), "documents"),
        (("report", log, *index, "--output", "report.html"), "too little exploration"),
        (("tune", log, *index), "plain search"),
        (("judgments", log, "--output", "judged.csv"), "Judged 10 results"),
        (("simulate", "--days", 2, "--searches-per-day", 50), "Usual recipe"),
        (("update", log, *index, "--now", "2026-06-01"), "aged from 2026-06-01"),
        (("rollback", *index), "Returned to model 20260320"),
        (("uninstall", *index), "Removed es_rank"),
    ]
    for arguments, expected in steps:
        status, output, errors = run(*arguments)
        assert status == 0, errors
        assert expected in output
    assert 'category_field = "category"' in (tmp_path / "es-rank.toml").read_text()
    assert "already exists" in run("init", *index)[2]
    assert not client.indices.get(index="es_rank-self-test-*")


@pytest.mark.parametrize("command", [("report",), ("tune",), ("judgments", "--output", "judged.csv")])
def test_a_scope_can_be_named(run, shop, command):
    log = shop.log([row | {"scope": "ca"} for age in range(4) for row in graded(10, age=age)])
    assert run(*command, log, "--index", shop.name, "--scope", "ca")[0] == 0
    status, _, errors = run(*command, log, "--index", shop.name, "--scope", "uk")
    assert status != 0
    assert "no scope 'uk'. They have: ca." in errors


def test_json_output_is_one_object(run, shop):
    log, index = shop.log(graded(14)), ("--index", shop.name, "--json")
    assert json.loads(run("update", log, *index)[1]).items() >= {"written": 12, "unchanged": 0, "unknown": 2}.items()
    assert (
        json.loads(run("check", shop.log(searches() * 2), "--json")[1]).items()
        >= {"impressions": 120, "clicks": 30, "examination": [1, 0.5, 0.3333]}.items()
    )
    status, output, _ = run("report", log, *index, "--min-coverage", 1, "--max-gini", 0)
    assert (status, json.loads(output)["coverage"], json.loads(output)["gini"]) == (0, 1, 0)
    assert run("report", shop.log(graded(3)), *index, "--min-coverage", 1)[0] == 3
    for arguments in (("search", "shoes"), ("export",), ("init",)):
        assert isinstance(json.loads(run(*arguments, *index)[1]), dict)


@pytest.mark.needs("painless")
def test_the_command_line_shows_the_ranking_that_the_app_serves(run, shop, tmp_path, client, caplog):
    index = ("--index", shop.name)

    def most(*arguments):
        hits = json.loads(run("search", "shoes", *index, "--json", *arguments)[1])["response"]["hits"]["hits"]
        return max(hit["_es_rank"]["signals"]["query"] for hit in hits)

    (tmp_path / "es-rank.toml").write_text("w_query = 1")
    run("update", shop.log(graded(10)), *index)
    served = max(
        hit["_es_rank"]["signals"]["query"] for hit in Ranker(client, shop.name).search(SHOES, query="shoes").hits
    )
    (tmp_path / "es-rank.toml").write_text("w_query = 9")
    assert most() == served < 2 < most("--config", "es-rank.toml")
    assert "differs in w_query" in caplog.text
    assert json.loads(run("caps", *index, "--json")[1])["signals"]["query"] == 2


def test_a_body_file_may_hold_the_placeholder(run, shop, tmp_path):
    (tmp_path / "body.json").write_text('{"query": {"match": {"title": "{{query}}"}}}')
    arguments = ("--index", shop.name, "--body", "body.json")
    output = run("search", 'shoes "', *arguments)[1]
    assert "Not ranked: no model" in output and "d0" in output
    assert "Give the text" in run("search", *arguments)[2]


def test_failed_writes_set_the_exit_status(run, shop, proxy):
    proxy.fault = lambda request: proxy.reject_items(request, "d1".__eq__, 400, "bad") if request.updates else None
    status, output, errors = run("update", shop.log(graded(12)), "--index", shop.name, "--url", proxy.url, "--json")
    assert (status, json.loads(output)["failures"][0]["id"]) == (1, "d1")
    assert "d1: bad" in errors


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.csv"], "No log file at absent.csv"),
        (["--config", "absent.toml"], "Cannot read absent.toml"),
        (["--config", "bad.toml"], "Unknown setting 'ww'"),
        (["--now", "yesterday"], "now is 'yesterday'"),
        (["--workers", "0"], "workers"),
        (["--index", "no-such-index"], "no index or alias"),
        (["--url", "ftp://127.0.0.1"], "URL is not valid"),
        (["--url", "http://user:hunter2@127.0.0.1:{closed}"], "Cannot reach the engine"),
        (["--url", "http://user:hunter2@127.0.0.1:{proxy}"], "did not accept the credentials"),
    ],
)
@pytest.mark.sampled(9)
def test_bad_input_gets_one_message_and_no_write(shop, url, proxy, tmp_path, arguments, cause):
    (tmp_path / "bad.toml").write_text("ww = 1")
    proxy.fault = lambda request: error(401, "security_exception")
    given = [each.format(closed=free_port(), proxy=proxy.url.rsplit(":", 1)[1]) for each in arguments]
    command = [
        sys.executable,
        "-m",
        "es_rank",
        "update",
        "--url",
        url,
        "--index",
        shop.name,
        shop.log(graded(12)),
        *given,
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert "hunter2" not in done.stderr
    assert shop.is_untouched()


@pytest.mark.parametrize(
    ("environment", "header"),
    [
        (
            {"ES_RANK_USERNAME": "me", "ES_RANK_PASSWORD": "p@ss:word"},
            "Basic " + base64.b64encode(b"me:p@ss:word").decode(),
        ),
        ({"ES_RANK_API_KEY": "abc=="}, "ApiKey abc=="),
        (
            {
                "ES_RANK_AWS_REGION": "eu-west-1",
                "AWS_ACCESS_KEY_ID": "AKID",
                "AWS_SECRET_ACCESS_KEY": "secret",
            },
            "AWS4-HMAC-SHA256 Credential=AKID/",
        ),
    ],
)
def test_tls_and_each_kind_of_credential(run, shop, url, tmp_path, monkeypatch, environment, header):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    for name, value in (environment | {"AWS_EC2_METADATA_DISABLED": "true"}).items():
        monkeypatch.setenv(name, value)
    with Proxy(url, tls=context) as secure:
        arguments = ("update", shop.log(graded(12)), "--index", shop.name, "--url", secure.url)
        assert "ES_RANK_CA_CERTS" in run(*arguments)[2]
        assert not secure.requests
        monkeypatch.setenv("ES_RANK_CA_CERTS", str(tmp_path / "ca.pem"))
        assert run(*arguments)[0] == 0
    assert all(request.headers["authorization"].startswith(header) for request in secure.requests)


def test_documents_cannot_drive_the_terminal(run, new_shop):
    shop = new_shop({"d": {"title": "shoes \x1b[2J"}})
    assert "\x1b" not in run("search", "shoes", "--index", shop.name)[1]


@pytest.mark.sampled(0)
def test_the_engine_command_starts_and_stops_a_node(run, monkeypatch, tmp_path):
    monkeypatch.setattr("es_rank.local.named.cache_folder", lambda: tmp_path)
    port = free_port()
    try:
        assert f"running at http://127.0.0.1:{port}" in run("engine", "start", "--port", port)[1]
        assert run("engine", "status")[0] == 0
    finally:
        run("engine", "stop")
    assert run("engine", "status")[:2] == (1, "No local engine is running.\n")


@pytest.mark.sampled(0)
def test_the_demo_removes_its_node_on_ctrl_c(tmp_path):
    demo = psutil.Popen(
        [sys.executable, "-m", "es_rank", "demo"],
        cwd=tmp_path,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not (started := [child for child in demo.children() if child.name() == "java"]):
        assert demo.poll() is None
        time.sleep(0.1)
    folder = started[0].environ()["OPENSEARCH_PATH_CONF"]
    demo.send_signal(signal.SIGINT)
    assert demo.wait(30) == 130
    assert not psutil.wait_procs(started, 5)[1]
    assert not os.access(folder, os.F_OK)
