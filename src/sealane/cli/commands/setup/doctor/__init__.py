"""`sealane doctor`."""

import asyncio
import time
from collections.abc import Awaitable
from dataclasses import asdict
from typing import Any

import click

from sealane.base.errors import SealaneError
from sealane.base.text import count
from sealane.cli.cluster import ClusterChoice, cluster_options
from sealane.cli.commands.setup.doctor.access import check_crds, check_rights
from sealane.cli.commands.setup.doctor.finding import Finding
from sealane.cli.commands.setup.doctor.operator import check_objects, check_operator
from sealane.cli.commands.setup.doctor.tools import check_tools
from sealane.cli.exits import Failure
from sealane.cli.output import serialize
from sealane.cli.text import columns
from sealane.kube.client import KubeClient

_TIMEOUT_SECONDS = 15


@click.command()
@click.option("-n", "--namespace", help="Check rights and objects there. Default: the context's.")
@click.option("-A", "--all-namespaces", is_flag=True, help="Check the objects of every namespace.")
@click.option("-o", "--output", type=click.Choice(["json", "yaml"]), help="For programs to read.")
@cluster_options
def doctor(namespace: str | None, all_namespaces: bool, output: str | None, **where: Any) -> None:
    """Check tools, CRDs, rights and the operator's health. It installs and changes nothing.

    Exits 1 if a check fails. A warning alone does not.
    """
    findings = asyncio.run(_examine(ClusterChoice(**where), namespace, everywhere=all_namespaces))
    failed = sum(each.result == "failed" for each in findings)
    if output:
        click.echo(serialize({"ok": not failed, "checks": list(map(asdict, findings))}, output))
    else:
        rows = [(f.result, f.check, "; ".join(filter(None, (f.message, f.cure)))) for f in findings]
        click.echo("\n".join(columns(rows)))
    if failed:
        raise Failure(f"{count(failed, 'check')} failed")


async def _examine(
    choice: ClusterChoice, namespace: str | None, *, everywhere: bool
) -> list[Finding]:
    findings = await check_tools()
    try:
        async with choice.connect() as whole:
            client = whole.view(timeout=_TIMEOUT_SECONDS)
            version = (await client.request("GET", "/version")).get("gitVersion", "")
            await client.request("GET", "/api")  # Unlike the version, it takes a login.
            findings.append(Finding("cluster", "ok", f"{whole.connection.server}, {version}"))
            findings += await _in_cluster(
                client,
                namespace or whole.connection.namespace,
                everywhere=everywhere,
                is_local=choice.local_dir() is not None,
            )
    except (SealaneError, OSError) as error:
        cure = "" if isinstance(error, Failure) else "check the kubeconfig, or run `sealane up`"
        findings.append(Finding("cluster", "failed", str(error), cure))
    return findings


async def _in_cluster(
    client: KubeClient, namespace: str, *, everywhere: bool, is_local: bool
) -> list[Finding]:
    now = time.time()
    findings = await _guarded("crds", check_crds(client))
    findings += await _guarded("rights", check_rights(client, namespace))
    operator = await _guarded("operator", check_operator(client, now))
    if is_local and [(each.check, each.result) for each in operator] == [("operator", "warning")]:
        operator = [Finding("operator", "ok", "part of `sealane up`, with no pod or Lease")]
    objects = await _guarded("objects", check_objects(client, "" if everywhere else namespace, now))
    return [*findings, *operator, *objects]


async def _guarded(check: str, work: Awaitable[list[Finding]]) -> list[Finding]:
    """One check that cannot be made does not hide the others."""
    try:
        return await work
    except SealaneError as error:
        return [Finding(check, "failed", f"could not be checked: {error}", "try again")]
