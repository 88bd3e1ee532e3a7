"""es_rank's place in one index: its side index, and what that holds now."""

from dataclasses import dataclass

from es_rank.catalogue.target import Target
from es_rank.engine.lease import Lease
from es_rank.engine.side import SideIndex
from es_rank.stored.people import Control, person_keys
from es_rank.stored.state import State


@dataclass(frozen=True)
class Installation:
    target: Target
    side: SideIndex
    lease: Lease
    state: State

    @classmethod
    def read(cls, target: Target) -> Installation:
        """Do this before reading the documents. The lease is then refused if another writer has run meanwhile."""
        side = SideIndex(target.engine, target.name)
        lease = Lease(side)
        return cls(target, side, lease, side.state())

    def controls(self) -> dict[str, Control]:
        controls = self.side.controls() if self.state.key_check else {}
        if controls:
            person_keys(self.state.secret, self.state.key_check)  # another key would bring forgotten people back
        return controls
