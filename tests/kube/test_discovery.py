"""Discovery on a cluster where an aggregated API is down."""

import pytest

from sealane.kube.discovery import Discovery
from sealane.kube.errors import ApiError


class Down:
    """The real client, on a cluster that also lists these API versions and answers 503 for them."""

    def __init__(self, client, *versions):
        self._client, self._versions = client, versions

    async def request(self, method, path):
        if path.removeprefix("/apis/") in self._versions:
            raise ApiError(503, {})
        answer = await self._client.request(method, path)
        for version in self._versions:
            if path == "/apis":
                answer["groups"].append({"versions": [{"groupVersion": version}]})
            elif path == f"/apis/{version.partition('/')[0]}":
                answer["versions"].insert(0, {"groupVersion": version})
        return answer


async def test_metrics_that_are_down_hide_nothing_that_a_namespace_holds(client):
    down = Down(client, "metrics.k8s.io/v1beta1", "external.metrics.k8s.io/v1beta1")
    kinds = {each.kind for each in await Discovery(down).namespaced()}
    assert {"ConfigMap", "Deployment"} < kinds
    assert not kinds & {"Binding", "LocalSubjectAccessReview", "Node"}


async def test_any_other_api_that_is_down_is_named_and_blocks_only_what_needs_it(client):
    discovery = Discovery(Down(client, "batch/v2"))
    assert (await discovery.preferred("batch", "Job")).api_version == "batch/v1"
    assert await discovery.preferred("apps", "Deployment")
    named = r"the API batch/v2: .*503; repair or delete APIService v2\.batch"
    with pytest.raises(ApiError, match=named):
        await discovery.namespaced()
    with pytest.raises(ApiError, match=named):
        await discovery.preferred("batch", "OnlyInV2")
