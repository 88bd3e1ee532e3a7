"""What reading the files found wrong with them. Spark reports these too."""

from dataclasses import dataclass

from es_rank.logs.gaps import Gaps
from es_rank.logs.read import FileSummary
from es_rank.stored.days import date_of

NAMED = 5


@dataclass(frozen=True)
class Finding:
    problem: str
    fix: str
    # Whatever is copied from a log goes here, because a damaged row can hold typed text in any column.
    example: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, (self.problem, self.example, self.fix)))

    def unquoted(self) -> str:
        """For an output that is passed on."""
        pointer = " `es-rank check` gives examples." if self.example else ""
        return f"{self.problem} {self.fix}{pointer}"


def malformed_rows(file: FileSummary) -> Finding:
    return Finding(
        f"Malformed rows skipped in {file.name}: {file.malformed:,}.",
        "Correct whatever writes them.",
        f"For one, {file.example}.",
    )


def missing_queries(gaps: Gaps, unread_columns: list[str]) -> Finding:
    fix = "Log the query, or if it has another name, set query under [columns]."
    example = f"Columns that were not read: {', '.join(unread_columns)}." if unread_columns else ""
    if not gaps.has_queries:
        return Finding("No impression has a query, so nothing is learnt for any one query.", fix, example)
    dates = [date_of(day).isoformat() if day is not None else "undated" for day in gaps.days_without_queries]
    return Finding(
        f"Days on which no impression has a query: {len(dates):,}, the first being {dates[0]}.", fix, example
    )


def hit_lists_without_ids(searches: int) -> Finding:
    return Finding(
        "UBI searches whose hit list holds Lucene's document numbers in place of ids, and so gives no "
        f"impressions: {searches:,}.",
        "Set object_id_field in each search's ext.ubi to a text field of _source that holds the id, "
        "or log impression events.",
    )


def some_of(names: list[str]) -> str:
    return "; ".join(names[:NAMED]) + (f"; and {len(names) - NAMED:,} more" if len(names) > NAMED else "")
