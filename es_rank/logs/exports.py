"""The analytics exports that are read with no settings. Each is only the `[columns]` and `[actions]` that it needs."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from es_rank.config import Action
from es_rank.logs.paths import Sample

# The names of the lists that hold search results, in lower case, as against a home page's carousel.
SEARCH_LISTS = (
    r"(^|[^\pL]|site|product)(search|results?([^\pL]|$)|se?rp([^\pL]|$)|such(e|erg)|ergebnis|busca|b[uú]squeda|pesquisa"
    r"|recherche|r[eé]sulta[td]|ricerca|risultat|zoek|s[öø][kg]|wyszukiw|arama|поиск)|搜索|搜尋|検索|검색"
)
# Those that only speak of searching.
CAROUSELS = r"recommend|recent|popular|related|similar|trending|(^|[^\pL])(no|zero)[^\pL]?result"


@dataclass(frozen=True)
class Export:
    name: str
    signs: tuple[str, ...] = ()  # each a few columns that, together, only this export has
    columns: Mapping[str, str] = field(default_factory=dict)  # each a few paths, of which a row's first counts
    actions: Mapping[str, Action] = field(default_factory=dict)  # any other is ignored
    search_lists: str = SEARCH_LISTS
    adds_up: bool = False  # its equal rows, which are otherwise copies


def _snowplow(column: str, path: str) -> str:
    """One loader names a column by its schema's major version, and another by the whole."""
    kind, _, schema = column.partition(":")
    versions = ("1", "1_0_0", "1_0_1", "1_0_2")
    return " ".join(f"{kind}_com_snowplowanalytics_snowplow_{schema}_{version}{path}" for version in versions)


EXPORTS = (
    Export(
        "GA4",
        ("event_name event_timestamp user_pseudo_id",),
        {
            "timestamp": "event_timestamp",
            "action": "event_name",
            "doc_id": "items[].item_id item_id",
            "position": "items[].item_list_index item_list_index",
            "query": "event_params.search_term search_term",
            "list": "items[].item_list_name items[].item_list_id event_params.item_list_name event_params.item_list_id "
            "item_list_name item_list_id",
            "user_id": "user_id",
            "session_id": "user_pseudo_id",
        },
        {
            "search": "search",
            "view_search_results": "search",
            "view_item_list": "impression",
            "select_item": "click",
            "add_to_cart": "add_to_cart",
            "purchase": "purchase",
        },
    ),
    Export(
        "Segment or RudderStack",
        ("anonymousId messageId", "anonymousId event properties", "anonymous_id event_text"),
        {
            "timestamp": "timestamp originalTimestamp",
            "action": "event",
            "doc_id": "properties.products[].product_id properties.product_id products[].product_id product_id "
            "properties.products[].sku properties.sku products[].sku sku",
            "position": "properties.products[].position properties.position products[].position",
            "query": "properties.query",
            "list": "properties.list_id list_id",
            "user_id": "userId",
            "session_id": "anonymousId",
        },
        {
            "Products Searched": "search",
            "Product List Viewed": "impression",
            "Product Clicked": "click",
            "Product Added": "add_to_cart",
            "Order Completed": "purchase",
        },
    ),
    Export(
        "Algolia Insights",
        ("eventType userToken",),
        {
            "action": "eventSubtype eventType",
            "doc_id": "objectIDs[]",
            "position": "positions[]",
            "search_id": "queryID objectData[].queryID",
            "list": "eventName",
            "user_id": "authenticatedUserToken",
            "session_id": "userToken",
        },
        {
            "view": "impression",
            "click": "click",
            "conversion": "add_to_cart",
            "addToCart": "add_to_cart",
            "purchase": "purchase",
        },
        search_lists=f"^hits? (viewed|clicked)$|{SEARCH_LISTS}",
    ),
    Export(
        "Snowplow",
        ("collector_tstamp domain_userid", "collector_tstamp v_tracker"),
        {
            "timestamp": "derived_tstamp collector_tstamp",
            "action": _snowplow("unstruct_event:ecommerce_snowplow_ecommerce_action", ".type") + " event_name",
            "doc_id": _snowplow("contexts:ecommerce_product", "[].id"),
            "position": _snowplow("contexts:ecommerce_product", "[].position"),
            "query": _snowplow("unstruct_event:site_search", ".terms[]"),
            "list": _snowplow("unstruct_event:ecommerce_snowplow_ecommerce_action", ".name"),
            "user_id": "user_id",
            "session_id": "domain_userid",
        },
        {
            "site_search": "search",
            "list_view": "impression",
            "list_click": "click",
            "add_to_cart": "add_to_cart",
            "transaction": "purchase",
        },
    ),
    Export(
        "Search Console",
        ("data_date url sum_position",),
        {"timestamp": "data_date", "doc_id": "url", "position_sum": "sum_position", "list": "search_type"},
        search_lists="^(web|image|video|news)$",
        adds_up=True,
    ),
    Export("Search Console", ("clicks impressions ctr position",), {"doc_id": "page url top_pages landing_page"}),
)
NO_EXPORT = Export("")


def export_in(sample: Sample) -> Export:
    """A file with our own `doc_id` is no export."""
    if sample.seen("doc_id"):
        return NO_EXPORT
    found = (each for each in EXPORTS if any(all(map(sample.has, sign.split())) for sign in each.signs))
    return next(found, NO_EXPORT)
