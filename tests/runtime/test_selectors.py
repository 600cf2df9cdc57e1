"""Label selectors mean what they mean to the API server."""

import pytest

from sealane.kube.resources import CONFIG_MAPS
from sealane.runtime.selectors import Selector

LABELS = {
    "none": {},
    "a": {"shard": "a"},
    "b": {"shard": "b", "fluxcd.io/key": "x.1"},
    "empty": {"shard": "", "in": "notin"},
}
SELECTORS = [
    *("", "shard", "!shard", "shard=a", "shard == a", "shard!=a", "shard=", "shard!="),
    *("shard in (a, b)", "shard notin (a,b)", "shard in ()", "shard in(a,)", "in in (notin)"),
    *(" shard in (a,b) , ! fluxcd.io/key", "fluxcd.io/key=x.1,shard notin (a),shard"),
]


async def test_a_selector_picks_what_the_api_server_picks(world):
    for name, labels in LABELS.items():
        metadata = {"name": name, "namespace": world.namespace, "labels": labels}
        await world.client.create(CONFIG_MAPS, {"metadata": metadata})
    for text in SELECTORS:
        listed = await world.client.list(CONFIG_MAPS, world.namespace, selector=text)
        picked = {name for name, labels in LABELS.items() if Selector.parse(text).matches(labels)}
        assert picked == {obj["metadata"]["name"] for obj in listed} & set(LABELS), text


@pytest.mark.parametrize("text", ["=a", "a=b,", "a in (b", "a in (b c)", "!a=b", "a b", "a=b=c"])
def test_a_malformed_selector_is_refused(text):
    with pytest.raises(ValueError, match="is not a label requirement"):
        Selector.parse(text)
