"""Delays Kubernetes requests and watch events at random, to bring out races that load would."""

import asyncio
import random

from sealane.kube.client import KubeClient

_LONGEST_SECONDS = {0: 900, 0.4: 95, 3: 5}
"""Each with its share of a thousand delays."""


def delay_at_random(monkeypatch, seed):
    dice = random.Random(seed)
    request, watch = KubeClient.request, KubeClient.watch

    async def lag():
        if longest := dice.choices([*_LONGEST_SECONDS], [*_LONGEST_SECONDS.values()])[0]:
            await asyncio.sleep(dice.random() * longest)

    async def late_request(*args, **options):
        await lag()
        answer = await request(*args, **options)
        await lag()
        return answer

    async def late_watch(*args, **options):
        async for event in watch(*args, **options):
            await lag()
            yield event

    monkeypatch.setattr(KubeClient, "request", late_request)
    monkeypatch.setattr(KubeClient, "watch", late_watch)
