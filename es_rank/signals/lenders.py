"""The queries that lend their evidence to those like them. Theirs is the only typed text that is stored."""

from es_rank.config import Config
from es_rank.signals.decay import REMEMBERED_HALF_LIVES
from es_rank.signals.privacy import people_to_store_text
from es_rank.signals.weigh import Weighed
from es_rank.stored.lenders import MAX_TEXT_LENGTH, Loan
from es_rank.tables.database import Table

# Every ranker holds them all. The most chosen are kept, since those are the most often misspelt too.
MAX_LENDERS = 100_000
MAX_LENT_RESULTS = 12
MIN_RESULT_PEOPLE = 2
# Of those who gave a query up and then succeeded. Fewer may have gone on to something else by chance.
MIN_CHAIN_SHARE = 0.2


def find_lenders(known_pairs: Table, weighed: Weighed, config: Config) -> Table:
    """Each one's `place`, `text` and `loan`, the most chosen first."""
    return known_pairs.database.derive(
        "signals/lenders",
        known_pairs=known_pairs,
        dead_ends=weighed.dead_ends,
        day=weighed.day,
        half_life=config.half_life_days,
        remembered_half_lives=REMEMBERED_HALF_LIVES,
        min_people=people_to_store_text(config),
        min_result_people=min(MIN_RESULT_PEOPLE, config.min_people),
        min_chain_share=MIN_CHAIN_SHARE,
        max_lenders=MAX_LENDERS,
        max_text_length=MAX_TEXT_LENGTH,
        max_results=MAX_LENT_RESULTS,
        loan_fields=Loan._fields,
    )
