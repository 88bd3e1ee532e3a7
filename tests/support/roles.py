"""The roles in docs/privileges.md, and a user who can be given one."""

import json
import re
import secrets
import time
from pathlib import Path
from typing import NamedTuple

from tests.support.securing import add_file_user

PAGE = Path(__file__).resolve().parents[2] / "docs/privileges.md"


class Grant(NamedTuple):
    """`on` is an index's name, or None for the cluster."""

    on: str | None
    privilege: str


def documented(engine, task, *, name, indices, side):
    section = PAGE.read_text().split(f"\n## {engine}\n")[1].split("\n## ")[0]
    (row,) = re.findall(rf"^\| {task} \|(.*)\|$", section, re.M)
    cells = zip((name, indices, side, None), row.split("|"), strict=True)
    return {Grant(on, privilege) for on, cell in cells for privilege in re.findall("`(.+?)`", cell)}


def new_user(node):
    """A user with one role. `give(grants, limits)` replaces it, where `limits` holds more keys for an index's entry."""
    name, password = f"user-{secrets.token_hex(4)}", f"Aa1-{secrets.token_urlsafe()}"
    return (_ElasticsearchUser if node.engine == "Elasticsearch" else _OpenSearchUser)(node, name, password)


class _OpenSearchUser:
    def __init__(self, node, name, password):
        self.client, self._name, self._admin = node.own_client((name, password)), name, node.client().security
        self.give(set())
        self._admin.create_user(username=name, body={"password": password, "opendistro_security_roles": [name]})

    def give(self, grants, limits=None):
        entries = _entries(grants, limits, "index_patterns", "allowed_actions")
        role = {"cluster_permissions": _privileges(grants, None), "index_permissions": entries}
        self._admin.create_role(role=self._name, body=role)


class _ElasticsearchUser:
    def __init__(self, node, name, password):
        self.client, self._name, self._file = (
            node.own_client((name, password)),
            name,
            Path(node.folder, "config/roles.yml"),
        )
        self._admin = node.own_client().security
        add_file_user(node, name, password, role=name)

    def give(self, grants, limits=None):
        # The server reloads the file in its own time. A grant on an index that never exists shows when it has.
        mark = f"revision-{secrets.token_hex(4)}"
        entries = _entries(grants | {Grant(mark, "monitor")}, limits, "names", "privileges")
        draft = self._file.with_suffix(".draft")
        draft.write_text(f"{self._name}: {json.dumps({'cluster': _privileges(grants, None), 'indices': entries})}\n")
        draft.chmod(0o644)
        draft.replace(self._file)
        deadline = time.monotonic() + 20
        while mark not in str(self.client.options(ignore_status=(401, 403)).security.get_user_privileges()):
            assert time.monotonic() < deadline, "Elasticsearch did not load the role"
            time.sleep(0.03)
            self._admin.clear_cached_roles(name="*")  # it may have cached that there is no such role


def _privileges(grants, on):
    return sorted(grant.privilege for grant in grants if grant.on == on)


def _entries(grants, limits, names, allowed):
    return [
        {names: [index], allowed: _privileges(grants, index)} | (limits or {}).get(index, {})
        for index in {grant.on for grant in grants} - {None}
    ]
