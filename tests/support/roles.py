"""The roles in docs/privileges.md, and a user who can be given one."""

import re
import secrets
from pathlib import Path
from typing import NamedTuple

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


class User:
    """Has one role, of the same name."""

    def __init__(self, node):
        self.name, password = f"user-{secrets.token_hex(4)}", f"Aa1-{secrets.token_urlsafe()}"
        self._send = node.client().transport.perform_request
        self._is_elastic = node.engine == "Elasticsearch"
        self.give(set())
        if self._is_elastic:
            self._send("PUT", f"/_security/user/{self.name}", body={"password": password, "roles": [self.name]})
        else:
            user = {"password": password, "opendistro_security_roles": [self.name]}
            self._send("PUT", f"/_plugins/_security/api/internalusers/{self.name}", body=user)
        self.client = node.own_client((self.name, password))

    def give(self, grants, limits=None):
        """Replace the role. `limits` holds, by index, more keys for its entry, in the engine's own words."""

        def privileges(on):
            return sorted(grant.privilege for grant in grants if grant.on == on)

        names, allowed = ("names", "privileges") if self._is_elastic else ("index_patterns", "allowed_actions")
        entries = [
            {names: [index], allowed: privileges(index)} | (limits or {}).get(index, {})
            for index in {grant.on for grant in grants} - {None}
        ]
        if self._is_elastic:
            self._send("PUT", f"/_security/role/{self.name}", body={"cluster": privileges(None), "indices": entries})
        else:
            role = {"cluster_permissions": privileges(None), "index_permissions": entries}
            self._send("PUT", f"/_plugins/_security/api/roles/{self.name}", body=role)
