"""What `judgments` was asked for, checked before any log is read."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from es_rank.choices import ESTIMATORS, FORMS, SIMILARITIES
from es_rank.config import Config
from es_rank.errors import ConfigError
from es_rank.logs.sources import Counts, File


@dataclass(frozen=True)
class Request:
    output: Path
    estimator: str
    form: str
    similarity: str
    vectors: File | None  # a file of vectors or text
    field: str | None  # or the field of the index that holds them
    body: Any  # the search that the rank-eval form runs

    def __post_init__(self) -> None:
        _check_choice("estimator", self.estimator, ESTIMATORS)
        _check_choice("form", self.form, FORMS)
        _check_choice("similarity", self.similarity, SIMILARITIES)

    def needs_engine_ids(self, config: Config) -> bool:
        """rank-eval names each document's index. Workbench compares `_id`, which the logs may not hold."""
        return self.form == "rank-eval" or (self.form == "workbench" and config.id_field not in (None, "_id"))

    def check_needs_no_index(self, config: Config) -> None:
        lacks_vectors = self.estimator in ("mips", "ipssim") and not self.vectors
        if self.form == "rank-eval" or self.field or lacks_vectors:
            raise ConfigError(
                "This needs the documents. Give --url and --index, or for similarity a file with --vectors."
            )
        if self.needs_engine_ids(config):
            raise ConfigError(
                f"Workbench compares `_id`, and the logs hold `{config.id_field}`. Give --url and --index."
            )

    def check_overwrites_no_log(self, counts: Counts) -> None:
        logs = [Path(each.name) for each in counts.files.files]
        if self.output.exists() and any(each.exists() and self.output.samefile(each) for each in logs):
            raise ConfigError(f"The output, {self.output}, is one of the logs. Choose another.")


def _check_choice(name: str, value: str, allowed: tuple[str, ...]) -> None:
    if value not in allowed:
        raise ConfigError(f"{name} is '{value}', and must be one of {', '.join(allowed)}.")
