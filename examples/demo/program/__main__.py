"""A Pulumi program with one resource, a local file, so that it needs no cloud account."""

from pathlib import Path

import pulumi
from pulumi import dynamic


class FileProvider(dynamic.ResourceProvider):
    def create(self, props):
        Path(props["path"]).write_text(props["content"])
        return dynamic.CreateResult(props["path"], props)

    def diff(self, _id, old, new):
        moved = old["path"] != new["path"]
        changed = moved or old["content"] != new["content"]
        return dynamic.DiffResult(changes=changed, replaces=["path"] if moved else [])

    def update(self, _id, _old, new):
        Path(new["path"]).write_text(new["content"])
        return dynamic.UpdateResult(new)

    def delete(self, _id, props):
        Path(props["path"]).unlink(missing_ok=True)


class File(dynamic.Resource):
    path: pulumi.Output[str]
    content: pulumi.Output[str]

    def __init__(self, name, path, content):
        super().__init__(FileProvider(), name, {"path": path, "content": content})


greeting = File("greeting", pulumi.Config().require("path"), Path("greeting.txt").read_text())

pulumi.export("path", greeting.path)
pulumi.export("greeting", greeting.content.apply(str.strip))
