"""Input beyond each limit, at the limit's real value.

A bomb is given a scratch folder. It raises one of our errors, or returns what the user would see.
"""

import base64
import contextlib
import gzip
import random
import ssl
import tarfile
import zlib
from collections import namedtuple
from types import SimpleNamespace

import aiohttp
from aiohttp import web
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from yarl import URL

from sealane.api.targeted import InventoryEntry
from sealane.base.clock import Clock
from sealane.base.duration import parse_duration
from sealane.base.metrics import Metrics
from sealane.base.semver import VersionRange
from sealane.clusters.inventory import check_size
from sealane.clusters.kubeconfig_policy import from_text
from sealane.fleet.checks.client import read_body
from sealane.fleet.releases.templating import CompiledTemplate, Variables
from sealane.kinds.cloudformation.template import Templates
from sealane.kinds.cloudformation.template_info import outline
from sealane.kinds.helm.charts.chart import NotAChart, identify_archive
from sealane.kinds.helm.charts.http import ChartServer
from sealane.kinds.helm.charts.location import Location
from sealane.kinds.helm.charts.oci import OciRegistry
from sealane.kinds.helm.charts.repository import fetch_index
from sealane.kinds.helm.charts.schemas import has_external_refs
from sealane.kinds.helm.charts.source import SourceCharts
from sealane.kinds.helm.model import ReleaseTarget
from sealane.kinds.helm.release.storage import ReleaseStorage, StoredRevision
from sealane.kinds.helm.values import ValueSources
from sealane.kinds.pulumi import references
from sealane.kinds.pulumi.jobs import messages
from sealane.kinds.pulumi.jobs.source_archive import pack_source
from sealane.kinds.pulumi.project import Projects
from sealane.kube import wait_for, yaml
from sealane.kube.auth import StaticAuth
from sealane.kube.cel import ClusterMatcher, ObjectTest
from sealane.kube.client import KubeClient
from sealane.kube.config import Connection
from sealane.kube.documents import read_documents
from sealane.kube.manifest_files import read_file
from sealane.kube.resources import CONFIG_MAPS
from sealane.operator.webhooks import server
from sealane.operator.webhooks.receiver import Receiver
from sealane.sources.cache import DiskCache
from sealane.sources.flux.archive import ArtifactLimits, scan
from sealane.sources.flux.download import download
from sealane.sources.git.address import parse_address
from sealane.sources.git.store import GitStore
from sealane.sources.snapshot import Snapshot, snapshot_of
from sealane.sources.snapshot_index import FileIndex
from sealane.tools import pulumi_archive
from tests.support.api_proxy import serving
from tests.support.endpoints import free_addresses
from tests.support.flux import entry
from tests.support.git import MemoryHostKeys, Repo
from tests.support.git_store import local
from tests.support.rendering import Bench, config_map

MIB = 2**20
Bomb = namedtuple("Bomb", "run says")
BOMBS = {}


def bomb(says):
    def register(run):
        BOMBS[run.__name__] = Bomb(run, says)

    return register


def laughs(levels):
    """Each level is ten times the one before."""
    lines = (f"a{n}: &a{n} [{f'*a{n - 1},' * 10 if n else 'x'}]\n" for n in range(levels + 1))
    return "".join(lines)


def complaint(kind, call, *arguments):
    try:
        return call(*arguments)
    except kind as error:
        return error


# YAML and JSON


@bomb("larger than the limit of 64 MiB")
def endless_file(_):
    read_documents(read_file("/dev/zero"), "file")


@bomb("aliases repeat more than")
def yaml_aliases(_):
    yaml.load(laughs(12))


@bomb("aliases repeat more than")
def yaml_aliases_of_a_long_string(_):
    yaml.load(f"a: &a {'x' * MIB}\nb: [{'*a,' * 10_000}]")


@bomb("nested deeper than the limit of 200")
def yaml_depth(_):
    yaml.load("[" * MIB)


@bomb("nested deeper than the limit of 200")
def yaml_depth_by_aliases(_):
    yaml.load("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(1000)))


@bomb("more than the limit of 2,000,000 values")
def yaml_values(_):
    yaml.load("- a\n" * 10 * MIB)


@bomb("nested deeper than the limit of 200")
def json_depth(_):
    read_documents(b'{"a":' * 100_000, "file")


@bomb("more than the limit of 2,000,000 values")
def json_values(_):
    read_documents(b'{"a":[' + b"[]," * 20 * MIB + b"1]}", "file")


@bomb("and 998 more")
def faults_in_one_file(_):
    read_documents(b'{"a":1}' + b"{}" * 100_000, "file")


@bomb("over 1 MiB")
def kubeconfig_size(_):
    from_text("a" * 2 * MIB, "the Secret", None)


# Rendering


@bomb("more than the limit of 20,000 files")
async def set_files(folder):
    await Bench(folder).render({f"{n}.yaml": "" for n in range(20_001)})


@bomb("exceed the limit of 64 MiB")
async def set_size(folder):
    await Bench(folder).render(dict.fromkeys(("a.yaml", "b.yaml"), b"#" * 33 * MIB))


@bomb("more than the limit of 50,000 objects")
async def set_objects(folder):
    one = '{"apiVersion":"v1","kind":"A","metadata":{"name":"a"}}'
    await Bench(folder).render({"a.json": one * 50_001})


@bomb("aliases repeat more than")
async def aliases_over_many_files(folder):
    await Bench(folder).render({f"{n}.yaml": config_map(f"a{n}") + laughs(4) for n in range(500)})


@bomb("aliases repeat more than")
async def aliases_over_the_files_of_a_kustomization(folder):
    files = {f"{n}.yaml": config_map(f"a{n}") + laughs(4) for n in range(500)}
    await Bench(folder).render(files | {"kustomization.yaml": f"resources: {list(files)}"})


@bomb("variables add more than the limit of 64 MiB")
async def substitution_size(folder):
    files = {"a.yaml": config_map("a", f"{{a: '{'${A}' * 100_000}'}}")}
    await Bench(folder).render(files, variables={"A": "x" * MIB})


@bomb("only ${A} and ${A:=default} are supported")
async def substitution_depth(folder):
    files = {"a.yaml": config_map("a", f"{{a: '{'${A:=' * 20_000}{'}' * 20_000}'}}")}
    await Bench(folder).render(files, variables={})


@bomb("larger than the limit of 4 MiB")
async def kustomization_size(folder):
    await Bench(folder).render({"kustomization.yaml": "#" * 5 * MIB})


@bomb("more than the limit of 50 kustomizations deep")
async def kustomization_depth(folder):
    files = {f"{n}/kustomization.yaml": f"resources: [../{n + 1}]" for n in range(60)}
    await Bench(folder).render(files, "0")


@bomb("more than status can record")
def inventory_size(_):
    names = [f"{n:0250}" for n in range(50_000)]
    check_size([InventoryEntry(api_version="v1", kind="A", names=names)])


# Archives


def packed(folder, *parts):
    """A number stands for that many MiB of zeros. Joined gzip streams are read as one."""
    zeros = gzip.compress(bytes(MIB))
    pieces = (zeros * part if isinstance(part, int) else gzip.compress(part, 1) for part in parts)
    (archive := folder / "archive.tgz").write_bytes(b"".join(pieces))
    return archive


def pax(records):
    return entry("pax", records, type=tarfile.XHDTYPE) + entry("a")


@bomb("unpacks to more than 524288000 bytes")
def artifact_size(folder):
    scan(packed(folder, entry("a", size=4096 * MIB), 4096), ArtifactLimits())


@bomb("unpacks to more than 524288000 bytes")
def artifact_hard_links(folder):
    links = (entry(f"{n}", type=tarfile.LNKTYPE, linkname="a") for n in range(600))
    scan(packed(folder, entry("a", size=MIB), 1, b"".join(links)), ArtifactLimits())


@bomb("more than 1000 entries")
def artifact_entries(folder):
    """Under a lower limit, since tarfile takes seconds to read 100,000 headers."""
    scan(packed(folder, entry("a") * 10_000), ArtifactLimits(entries=1000))


@bomb("too large")
def artifact_header(folder):
    scan(packed(folder, entry("a", type=tarfile.XHDTYPE, size=4096 * MIB), 4096), ArtifactLimits())


@bomb("too large")
def artifact_padding(folder):
    scan(packed(folder, entry("a"), 4096), ArtifactLimits())


@bomb("too long a name")
def artifact_long_names(folder):
    scan(packed(folder, entry("a/" * 5000 + "a")), ArtifactLimits())


@bomb("64 MiB of names")
def artifact_names_in_all(folder):
    link = tarfile.TarInfo("a")
    link.type, link.linkname = tarfile.SYMTYPE, "a" * 900_000
    archive = packed(folder, link.tobuf(tarfile.GNU_FORMAT))
    archive.write_bytes(archive.read_bytes() * 600)
    scan(archive, ArtifactLimits())


@bomb("header is damaged")
def artifact_header_of_digits(folder):
    scan(packed(folder, entry("a", pax_headers={"comment": "1" * 900_000})), ArtifactLimits())


@bomb("header is damaged")
def artifact_header_of_overlapping_records(folder):
    scan(packed(folder, pax(b"2 " * 30_000 + b"=\n")), ArtifactLimits())


def chart(folder, *parts):
    archive = packed(folder, *parts)
    return (
        f"{complaint(NotAChart, identify_archive, archive)}; doubted: {has_external_refs(archive)}"
    )


@bomb("unpacks to more than 104857600 bytes; doubted: True")
def chart_size(folder):
    return chart(folder, entry("c/a", size=4096 * MIB), 4096)


@bomb("Chart.yaml is larger than 1048576 bytes")
def chart_metadata(folder):
    return chart(folder, entry("c/Chart.yaml", size=2 * MIB), 3)


@bomb("not a gzipped tar archive; doubted: True")
def chart_header_of_digits(folder):
    return chart(folder, pax(b"1" * MIB))


@bomb("not a gzipped tar archive; doubted: True")
def chart_entry_that_leads_back_to_itself(folder):
    looping = tarfile.TarInfo("c/b")
    looping.size = -512
    return chart(folder, entry("c/a") + looping.tobuf(tarfile.GNU_FORMAT))


@bomb("doubted: True")
def chart_sparse_schema(folder):
    holes = {"GNU.sparse.map": "0,0", "GNU.sparse.size": str(4096 * MIB)}
    return chart(folder, entry("c/values.schema.json", pax_headers=holes), 1)


@bomb("unpacks to more than 67108864 bytes")
async def helm_record(folder):
    text = base64.b64encode(packed(folder, 700).read_bytes()).decode()
    record = {"metadata": {"name": "a"}, "data": {"release": text}}

    async def answer(_):
        return web.json_response(record)

    async with serving(answer) as url, api_client(url) as client:
        target = ReleaseTarget(driver="configmap", namespace="a")
        await ReleaseStorage(client, target).read(StoredRevision({"name": "a"}))


# Sources, and single files in them


async def commit_of(folder, mode, width, levels, name="a"):
    """`width ** levels` files, from one blob and `levels` trees."""
    repo = Repo(folder / "repo")
    below = f"{mode} blob {repo.git('hash-object', '-w', '--stdin', stdin='x')}"
    for _ in range(levels):
        tree = repo.git("mktree", stdin="".join(f"{below}\t{name}{n}\n" for n in range(width)))
        below = f"040000 tree {tree}"
    await read_tree(folder, repo, tree)


async def read_tree(folder, repo, tree, **options):
    repo.git("update-ref", "refs/heads/main", commit := repo.git("commit-tree", tree, "-m", "a"))
    store = GitStore(DiskCache(folder / "cache"), Clock(), MemoryHostKeys())
    await store.snapshot(local(repo), commit, **options)


@bomb("printed more than 67108864 bytes")
async def git_tree_of_a_billion_files(folder):
    await commit_of(folder, "100644", 1000, 3, "a" * 200)


@bomb("more than 20000 symlinks")
async def git_symlinks(folder):
    await commit_of(folder, "120000", 150, 2)


@bomb("more than 200 submodules")
async def git_submodules(folder):
    repo, names = Repo(folder / "repo"), [f"m{n}" for n in range(1000)]
    listed = "".join(f'[submodule "{name}"]\npath = {name}\nurl = ../{name}\n' for name in names)
    entries = [f"100644 blob {repo.git('hash-object', '-w', '--stdin', stdin=listed)}\t.gitmodules"]
    entries += [f"160000 commit {'1' * 40}\t{name}" for name in names]
    tree = repo.git("mktree", stdin="\n".join(entries))
    await read_tree(folder, repo, tree, submodules=True)


@bomb("is not a safe path")
async def git_path_length(folder):
    await commit_of(folder, "100644", 1, 3, "a" * 1000)


@bomb("more than 200 directories deep")
async def path_depth(folder):
    async with snapshot_of(DiskCache(folder), {"a/" * 1020 + "a": b""}).open():
        pass


@bomb("more than 500000 files")
def source_files(_):
    FileIndex(dict.fromkeys(map(str, range(500_001)), ""), {}, {})


@bomb("larger than 2147483648 bytes")
async def source_size(folder):
    async with Snapshot(
        "a", FileIndex({"a": "a"}, {"a": 2**40}, {}), DiskCache(folder), None
    ).open():
        pass


@bomb("loops")
def symlink_hops(folder):
    links = {f"{n}": f"{n + 1}/{n + 1}" for n in range(100)}
    Snapshot("a", FileIndex(links, {}, links), DiskCache(folder), None).resolve("0")


def huge_file(folder, name):
    """A snapshot of one file of 1 GiB, which takes no room on disk."""

    async def unpack(_, destination):
        destination.mkdir(parents=True, exist_ok=True)
        with (destination / name).open("wb") as file:
            file.truncate(1024 * MIB)

    return Snapshot("a", FileIndex({name: "a"}, {name: 1024 * MIB}, {}), DiskCache(folder), unpack)


@bomb("larger than the limit of 64 MiB")
async def pulumi_project(folder):
    await Projects().read(huge_file(folder, "Pulumi.yaml"), "", "spec.repoDir")


@bomb("larger than 1048576 bytes")
async def helm_values_file(folder):
    release = SimpleNamespace(value_yaml_files=["a"])
    await ValueSources().in_files(release, huge_file(folder, "a"), "spec")


async def chart_in(folder, files):
    cache = DiskCache(folder)
    await SourceCharts(cache, None).find(snapshot_of(cache, files), "c0", None, "spec")


@bomb("more than 20000 files")
async def source_chart_files(folder):
    files = {f"c0/{n}": b"" for n in range(30_000)}
    await chart_in(folder, files | {"c0/Chart.yaml": b"name: c\nversion: 1.0.0"})


@bomb("more than 100 file:// dependencies")
async def source_chart_dependencies(folder):
    text = "name: c\nversion: 1.0.0\ndependencies: [{name: c, repository: 'file://../c%d'}]"
    await chart_in(folder, {f"c{n}/Chart.yaml": (text % (n + 1)).encode() for n in range(2000)})


@bomb("/a is larger than 1048576 bytes")
def file_reference(folder):
    with (folder / "a").open("wb") as file:
        file.truncate(1024 * MIB)
    references._read_file(folder / "a", "spec")


@bomb("the most that a Job can be given")
async def job_source(folder):
    await pack_source(snapshot_of(DiskCache(folder), {"a": random.Random(0).randbytes(40 * MIB)}))


@bomb("None")
def job_result(_):
    """It is passed over, as one that is cut short would be."""
    packer, key, nonce = zlib.compressobj(1), bytes(32), bytes(12)
    data = packer.compress(b'"') + b"".join(packer.compress(b"a" * MIB) for _ in range(800))
    sealed = AESGCM(key).encrypt(nonce, data + packer.flush(), None)
    return messages.newest_report(
        messages.FRAME.encode() + base64.b64encode(nonce + sealed), key.hex()
    )


@bomb("over AWS's 1000000 bytes")
async def template_size(folder):
    await Templates().read(huge_file(folder, "a"), "a")


@bomb("more than 200 templates are nested")
async def template_nesting(folder):
    text = "Resources: {A: {Type: AWS::CloudFormation::Stack, Properties: {TemplateURL: t%d}}}"
    files = {f"t{n}": (text % (n + 1)).encode() for n in range(210)}
    await Templates().read(snapshot_of(DiskCache(folder), files), "t0")


@bomb("[None, frozenset()]")
def template_depth_and_aliases(_):
    """These are left for AWS to judge."""
    return [outline(text).parameters for text in ("[" * 900_000, laughs(12))]


# HTTP


@contextlib.asynccontextmanager
async def endless(status=200, *, gzipped=False):
    chunk = gzip.compress(b" " * MIB) if gzipped else b" " * MIB

    async def answer(request):
        headers = {"Content-Encoding": "gzip"} if gzipped else {}
        response = web.StreamResponse(status=status, headers=headers)
        await response.prepare(request)
        with contextlib.suppress(ConnectionError):
            while True:
                await response.write(chunk)
        return response

    async with serving(answer) as url:
        yield URL(url)


def api_client(url):
    return KubeClient(Connection(str(url), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), StaticAuth("")))


@bomb("the artifact is more than 104857600 bytes")
async def artifact_download(folder):
    offer = SimpleNamespace(size=1, algorithm="sha256")
    async with endless() as url:
        await download(url, offer, folder / "a", limit=ArtifactLimits().compressed, retries=0)


@bomb("larger than 134217728 bytes")
async def chart_index(_):
    async with endless(gzipped=True) as url:
        await fetch_index(ChartServer(Location("repository", url), {}, "spec"), None)


@bomb("is not an index")
async def chart_index_depth(_):
    async def answer(_):
        return web.Response(body=b"entries: " + b"[" * MIB)

    async with serving(answer) as url:
        await fetch_index(ChartServer(Location("repository", URL(url)), {}, "spec"), None)


@bomb("larger than 67108864 bytes")
async def tool_download(folder):
    """Under a lower limit, since the real one would fill 2 GiB of disk."""
    pulumi_archive.MAX_BYTES = 64 * MIB
    async with endless(gzipped=True) as url:
        await pulumi_archive._download(str(url), folder / "a", str)


@bomb("larger than 4194304 bytes")
async def registry_answer(_):
    async with endless() as url:
        await OciRegistry(Location("registry", url, "a"), {}, "spec").versions()


@bomb("too many tags")
async def registry_pages(_):
    async def answer(request):
        return web.json_response({"tags": []}, headers={"Link": f"<{request.path}>; rel=next"})

    async with serving(answer) as url:
        await OciRegistry(Location("registry", URL(url), "a"), {}, "spec").versions()


@bomb("redirects in a loop")
async def chart_redirects(_):
    async def answer(_):
        return web.Response(status=302, headers={"Location": "/a"})

    async with serving(answer) as url:
        await ChartServer(Location("archive", URL(url)), {}, "spec").read(URL(url), MIB)


@bomb("4194305")
async def check_answer(_):
    async with endless(gzipped=True) as url, aiohttp.ClientSession() as web, web.get(url) as got:
        return len(await read_body(got))


@bomb("more than 256 MiB")
async def api_answer(_):
    async with endless(gzipped=True) as url, api_client(url) as client:
        await client.get(CONFIG_MAPS, "a", "a")


@bomb("more than 256 MiB")
async def api_error(_):
    async with endless(500) as url, api_client(url) as client:
        await client.get(CONFIG_MAPS, "a", "a")


@bomb("more than 256 MiB")
async def api_watch_event(_):
    async with endless() as url, api_client(url) as client:
        await anext(client.watch(CONFIG_MAPS, "a", "1"))


@bomb("413 400")
async def webhook_body_and_depth(_):
    async def token():
        return "token"

    async def stream():
        for _ in range(26):
            yield bytes(MIB)

    [address] = free_addresses(1)
    url = f"http://{address}"
    async with (
        Receiver(token, print, Metrics(), server.Limits()).serving(address),
        aiohttp.ClientSession(headers={"X-Gitlab-Token": "token"}) as session,
    ):
        answers = [await session.post(url, data=body) for body in (stream(), b"[" * MIB)]
    return " ".join(str(answer.status) for answer in answers)


# Single fields


@bomb("longer than 4096 characters")
def cel_length(_):
    ClusterMatcher("true && " * MIB + "true", "field")


@bomb("nested too deeply")
def cel_depth(_):
    ObjectTest("(" * 2000 + "true" + ")" * 2000, "field")


@bomb("nested more than 3 deep")
def cel_loop_depth(_):
    ObjectTest("object.a.all(x, " * 4 + "true" + ")" * 4, "field")


@bomb("too many steps")
def cel_steps(_):
    ObjectTest("object.a.all(x, " * 3 + "x >= 0" + ")" * 3, "field").holds({"a": [1] * 2000})


@bomb("+ is used more than 8 times")
def cel_additions(_):
    ObjectTest("object.a + " * 9 + "'' == ''", "field")


@bomb("pass 1 MiB")
def cluster_values(_):
    CompiledTemplate("${cluster.name}" * 10_000, "field").fill(Variables("x" * MIB, {}, {}))


@bomb("is not a version range")
def version_range(_):
    VersionRange("1 - " * MIB)


@bomb("is not a duration")
def duration(_):
    return complaint(ValueError, parse_duration, "1s" * MIB)


@bomb("too long")
def git_url(_):
    parse_address("a@" * MIB)


@bomb("longer than 4096 characters")
def wait_for_rule(_):
    return complaint(ValueError, wait_for.parse, "[" * MIB)
