"""A search app that closes the loop: it ranks, logs impressions and clicks, and learns from them each night."""

import json
import threading
from datetime import UTC, datetime
from pathlib import Path

import es_rank


class SearchApp:
    def __init__(self, client, index, log_folder):
        self.client, self.index, self.log_folder = client, index, Path(log_folder)
        self.ranker = es_rank.Ranker(client, index)
        self._writing = threading.Lock()

    def search(self, text, session_id):
        """Each result carries its impression, which the browser sends back with a click."""
        body = {"query": {"match": {"title": {"query": text, "_name": "es_rank"}}}}
        page = self.ranker.search(body, session_id=session_id)
        self._log(page.events)
        return [
            {"title": hit["_source"]["title"], "impression": impression}
            for hit, impression in zip(page.hits, page.impressions, strict=True)
        ]

    def click(self, impression):
        self._log([impression | {"action": "click"}])

    def nightly(self):
        result = es_rank.update(self.client, self.index, self.log_folder)
        self.ranker.refresh()  # other processes see the new model within a minute
        return result

    def _log(self, events):
        with self._writing, (self.log_folder / f"{datetime.now(UTC):%Y-%m-%d}.jsonl").open("a") as file:
            file.writelines(json.dumps(event) + "\n" for event in events)
