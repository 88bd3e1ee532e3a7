"""An ingest pipeline sees each document once: when the application writes it."""

import pytest

from tests.support.lifecycle import own_sources, stages
from tests.support.shop import shoes

pytestmark = pytest.mark.needs("ingest")


@pytest.mark.parametrize("setting", ["index.default_pipeline", "index.final_pipeline"])
def test_documents_are_not_ingested_again(new_shop, client, kit_client, request, setting):
    shop = new_shop({})
    client.ingest.put_pipeline(id=shop.name, body={"processors": [{"append": {"field": "passes", "value": ["once"]}}]})

    def remove():
        shop.drop()  # Elasticsearch keeps a pipeline that an index uses
        client.ingest.delete_pipeline(id=shop.name)

    request.addfinalizer(remove)
    client.indices.put_settings(index=shop.name, body={setting: shop.name})
    shop.add(shoes(12))
    expected = {key: source | {"passes": ["once"]} for key, source in shoes(12).items()}
    assert own_sources(shop) == expected
    for _ in stages(shop, kit_client, 12):
        assert own_sources(shop) == expected
