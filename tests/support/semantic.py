"""Amazon's ESCI products behind real `neural` queries: a small sentence-embedding model, served on loopback."""

import gzip
import json
import threading
import time
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

MODEL = "Xenova/all-MiniLM-L6-v2"
FIELDS = {
    "title": {"type": "text"},
    "vector": {"type": "knn_vector", "dimension": 384, "method": {"name": "hnsw", "engine": "lucene"}},
}
FUSIONS = {
    "min-max": {"normalization-processor": {"normalization": {"technique": "min_max"}}},
    "rrf": {"score-ranker-processor": {"combination": {"technique": "rrf"}}},
}
_BATCH = 32


@cache
def _model():
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Padding, Tokenizer, Truncation

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.truncation, tokenizer.padding = Truncation(32), Padding()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # idle threads would spin on the engine's core
    return tokenizer.compile(), onnxruntime.InferenceSession(
        hf_hub_download(MODEL, "onnx/model_quantized.onnx"), options
    )


def embedded(texts):
    tokenizer, session = _model()
    for start in range(0, len(texts), _BATCH):
        encoded = tokenizer.encode_batch(texts[start : start + _BATCH])
        tokens, mask = np.array([each.ids for each in encoded]), np.array([each.attention_mask for each in encoded])
        states, *_ = session.run(None, {"input_ids": tokens, "attention_mask": mask, "token_type_ids": 0 * tokens})
        sums = (states * mask[..., None]).sum(axis=1)
        yield from (sums / np.linalg.norm(sums, axis=1, keepdims=True)).round(5).tolist()


def products(data, wanted=None):
    """Documents by id, each with its title's vector."""
    with gzip.open(data / "esci/products.jsonl.gz") as lines:
        titles = {row["_id"]: row["title"] for row in map(json.loads, lines) if wanted is None or row["_id"] in wanted}
    vectors = embedded(list(titles.values()))
    return {
        key: {"title": title, "vector": vector} for (key, title), vector in zip(titles.items(), vectors, strict=True)
    }


def hybrid(text, model_id):
    nearest = {"neural": {"vector": {"query_text": text, "model_id": model_id, "k": 100}}}
    return {"query": {"hybrid": {"queries": [{"match": {"title": text}}, nearest]}}, "_source": ["title"]}


class _Inference(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self):
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        self.server.inferred += texts
        reply = json.dumps({"data": [{"embedding": vector} for vector in embedded(texts)]}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


@contextmanager
def connected_model(client):
    """Yields its id in the engine, and a list that gains each text that it is asked to embed."""

    def call(method, path, body=None):
        return client.transport.perform_request(method, f"/_plugins/_ml/{path}", body=body)

    with ThreadingHTTPServer(("127.0.0.1", 0), _Inference) as server:
        server.inferred, url = [], f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        allowing = {
            "only_run_on_ml_node": False,
            "jvm_heap_memory_threshold": 100,
            "disk_free_space_threshold": "0b",
            "connector.private_ip_enabled": True,
            "trusted_connector_endpoints_regex": [f"^{url}$"],
        }
        client.cluster.put_settings(body={"persistent": {"plugins.ml_commons": allowing}})
        model_id = _registered(call, url)
        try:
            yield model_id, server.inferred
        finally:
            call("POST", f"models/{model_id}/_undeploy")
            client.cluster.put_settings(body={"persistent": {"plugins.ml_commons": dict.fromkeys(allowing)}})
            server.shutdown()


def _registered(call, url):
    predict = {
        "action_type": "predict",
        "method": "POST",
        "url": url,
        "request_body": '{"input": ${parameters.input}}',
        "pre_process_function": "connector.pre_process.openai.embedding",
        "post_process_function": "connector.post_process.openai.embedding",
    }
    # Encrypting a credential can hang a new node, which waits for its own master key.
    connector = {"name": "local", "version": "1", "protocol": "http", "credential": {}, "actions": [predict]}
    about = {"name": f"local-{time.time_ns()}", "function_name": "remote", "connector": connector}
    model_id = call("POST", "models/_register", about)["model_id"]
    call("POST", f"models/{model_id}/_deploy")
    return model_id
