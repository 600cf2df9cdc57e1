"""Every target, by name."""

from collections.abc import Callable

from fuzz import archives, documents, fields

TARGETS: dict[str, Callable[[bytes], None]] = {
    target.__name__: target
    for target in (
        documents.yaml_scalars,
        documents.yaml_documents,
        documents.manifests,
        documents.substitution,
        documents.templating,
        fields.durations,
        fields.versions,
        fields.git_urls,
        fields.recurrence,
        archives.artifact_bytes,
        archives.artifact_paths,
        archives.chart_archives,
    )
}
