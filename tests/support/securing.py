"""Write a node's certificates and its one administrator, and return the settings that use them."""

import base64
import hashlib
import json
import os
import shutil
import subprocess
from pathlib import Path

import trustme
from cryptography.hazmat.primitives import serialization

from tests.support.distributions import SECURITY


def opensearch(node):
    config, plugin = _with_certificates(node), node.home() / "plugins" / SECURITY
    name, password = node.admin
    java = Path(node.environment()["OPENSEARCH_JAVA_HOME"], "bin/java")
    hasher = [java, "-cp", f"{plugin}/*:{node.home()}/lib/*", "org.opensearch.security.tools.Hasher", "-p", password]
    hashed = subprocess.run(hasher, check=True, capture_output=True, text=True).stdout.split()[-1]
    shutil.copytree(plugin / "config", config / SECURITY)
    # These replace the plugin's demonstration users and their roles.
    for file, kind, entries in (
        ("internal_users", "internalusers", {name: {"hash": hashed}}),
        ("roles_mapping", "rolesmapping", {"all_access": {"users": [name]}}),
    ):
        content = {"_meta": {"type": kind, "config_version": 2}} | entries
        (config / SECURITY / f"{file}.yml").write_text(json.dumps(content))
    files = {"pemcert_filepath": "node.pem", "pemkey_filepath": "node.key", "pemtrustedcas_filepath": "ca.pem"}
    settings = {f"ssl.{layer}.{key}": file for layer in ("http", "transport") for key, file in files.items()} | {
        "ssl.http.enabled": True,
        "allow_default_init_securityindex": True,
        "restapi.roles_enabled": ["all_access"],
        "password.hashing.bcrypt.rounds": 4,  # the tests make many users
    }
    return {f"plugins.security.{key}": value for key, value in settings.items()}


def elasticsearch(node):
    _with_certificates(node)
    add_file_user(node, *node.admin, role="superuser")
    return {
        "xpack.license.self_generated.type": "trial",  # for field- and document-level security
        "xpack.security.enabled": True,
        "resource.reload.interval.high": "50ms",  # how often it looks at the files of users and roles
        "xpack.security.http.ssl.enabled": True,
        "xpack.security.http.ssl.certificate": "node.pem",
        "xpack.security.http.ssl.key": "node.key",
    }


def add_file_user(node, name, password, role):
    """Elastic's bare server lacks an analyser that its security index needs, so its users and roles are in files."""
    salt = os.urandom(32)
    key = hashlib.pbkdf2_hmac("sha512", password.encode(), salt, 1000, 32)
    hashed = "$".join(["{PBKDF2}1000", base64.b64encode(salt).decode(), base64.b64encode(key).decode()])
    for file, line in (("users_roles", f"{role}:{name}"), ("users", f"{name}:{hashed}")):
        with Path(node.folder, "config", file).open("a") as lines:
            lines.write(f"{line}\n")


def _with_certificates(node):
    config = Path(node.folder, "config")
    config.mkdir()
    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1", "localhost")
    authority.cert_pem.write_to_path(config / "ca.pem")
    issued.cert_chain_pems[0].write_to_path(config / "node.pem")
    key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None)
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    (config / "node.key").write_bytes(key.private_bytes(*form))  # OpenSearch reads no other form
    return config
