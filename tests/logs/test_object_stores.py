import gzip
import lzma

import pytest
from pyarrow import fs

import es_rank
from es_rank import LogError
from tests.logs.test_reading import EXPECTED, ROWS
from tests.support.logs import counted, write_csv, write_jsonl
from tests.support.object_store import KEY, SECRET, object_store


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    with object_store(folder) as address, pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_ENDPOINT_URL", f"http://{address}")
        patch.setenv("AWS_ACCESS_KEY_ID", KEY)
        patch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        store = fs.S3FileSystem(region="us-east-1", endpoint_override=f"http://{address}", allow_bucket_creation=True)
        store.create_dir("shop")
        es_rank.rollup(write_csv(folder / "c", ROWS), folder / "c.parquet")
        objects = {
            "logs/day=1/a.csv.gz": gzip.compress(write_csv(folder / "a", ROWS[:70]).read_bytes()),
            "logs/day=2/b.jsonl.xz": lzma.compress(write_jsonl(folder / "b", ROWS[70:]).read_bytes()),
            "logs/_SUCCESS": b"done",
            "logs/README": b"Not a log.",
            "rollup.parquet": (folder / "c.parquet").read_bytes(),
        }
        for name, content in objects.items():
            with store.open_output_stream(f"shop/{name}", compression=None) as stream:
                stream.write(content)
        yield address


@pytest.mark.parametrize("source", ["logs", "logs/", "logs/day=*/*", "logs/**/*.*z", "rollup.parquet"])
def test_folders_globs_and_files_in_s3(address, source):
    assert counted(f"s3://shop/{source}") == EXPECTED


def test_an_error_names_its_cause_and_no_key(address):
    def at(secret, path):
        return f"s3://{KEY}:{secret}@shop/{path}?scheme=http&region=us-east-1&endpoint_override={address}"

    assert es_rank.check(at(SECRET, "logs")).files[0].name == "s3://shop/logs/day=1/a.csv.gz"
    with pytest.raises(LogError, match=r"^No log file at s3://shop/nothing\. "):
        es_rank.check(at(SECRET, "nothing"))
    with pytest.raises(LogError, match=r"^Cannot list s3://shop/logs: .*credentials") as refusal:
        es_rank.check(at("a-wrong-secret", "logs"))
    assert "secret" not in str(refusal.value)
