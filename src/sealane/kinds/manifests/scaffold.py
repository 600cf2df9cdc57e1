"""Detects Kubernetes manifests for `sealane init`, and writes a ManifestSet's starter fields."""

from collections.abc import Collection
from pathlib import Path

from sealane.api.model import Json
from sealane.kinds.manifests.render.kustomization import NAMES
from sealane.kube.documents import scan_documents
from sealane.kube.manifest_files import manifest_files, read_file
from sealane.reconciler.scaffold import (
    CLUSTER_SCOPED_KIND,
    Project,
    Scaffold,
    Starter,
    load_mapping,
    manifest_contents,
    yaml_string,
)


class ManifestScaffold(Scaffold):
    looks_for = "Kubernetes manifests"
    fallback = True

    def detect(self, directory: Path, all_project_files: Collection[str]) -> bool:
        """Accept a kustomization, or manifests with no project of another kind among them."""
        if _find_kustomization(directory):
            return True
        names = {Path(file).name for file in manifest_files([str(directory)], None, [])}
        return names.isdisjoint(all_project_files) and bool(_objects(directory))

    def starter(self, project: Project) -> Starter:
        objects, kustomization = _objects(project.directory), _find_kustomization(project.directory)
        forced = kustomization and load_mapping(read_file(kustomization)).get("namespace")
        named = [forced] if forced else [each["metadata"].get("namespace") for each in objects]
        used = {name for name in named if isinstance(name, str) and name}
        created = {each["metadata"]["name"] for each in objects if each["kind"] == "Namespace"}
        missing = (name for name in used - created - {"default"} if not name.startswith("kube-"))
        cluster_scoped = any(CLUSTER_SCOPED_KIND.fullmatch(each["kind"]) for each in objects)
        return Starter(
            [f"path: {yaml_string(project.path)}"],
            namespaces=sorted(name for name in missing if "$" not in name),
            one_per_cluster=cluster_scoped or bool(used),
        )


def _find_kustomization(directory: Path) -> Path | None:
    return next(filter(Path.is_file, (directory / name for name in NAMES)), None)


def _objects(directory: Path) -> list[Json]:
    return [
        doc.body for data in manifest_contents(directory) for doc in scan_documents(data, "")[0]
    ]
