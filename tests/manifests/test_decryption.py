import base64
import json
import socket

import pytest

from sealane.base.errors import TerminalError
from sealane.kinds.manifests.render.decryption import age_keys_of
from tests.support.rendering import AgeKey, Bench, config_map


@pytest.fixture
def rendering(tmp_path):
    return Bench(tmp_path)


KEY, OTHER = AgeKey(1), AgeKey(2)
KEYS = (OTHER.secret, KEY.secret)
SECRET = """\
# A comment.
apiVersion: v1
kind: Secret
metadata:
  name: database
  labels: {since: 2024-01-02, quoted: "yes"}
immutable: yes
stringData:
  password: hunter2
  word: "no"
"""
DATA = {"password": "hunter2", "word": "no"}


@pytest.mark.parametrize("only", ["^stringData$", "^(stringData|kind|name)$"])
async def test_decrypts_and_masks_what_was_encrypted(rendering, only):
    text = await KEY.encrypt(SECRET, only=only)
    saved = text.replace("\n", "\r\n").encode("utf-16")
    [secret] = await rendering.render({"a.yaml": saved}, age_keys=KEYS)
    assert secret.body["stringData"] == DATA
    assert "sops" not in secret.body
    assert rendering.redactor.redact("Secret database: hunter2") == "Secret database: [secret]"
    stored = [path.read_bytes() for path in rendering.directory.rglob("*") if path.is_file()]
    assert stored == [saved]


async def test_files_that_were_joined_and_json(rendering):
    two = await KEY.encrypt(f"{SECRET}---\n{SECRET}", only="^stringData$")
    body = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "j"}, "stringData": DATA}
    files = {
        "a.yaml": "---\n".join([two, config_map("plain"), await OTHER.encrypt(SECRET)]),
        "b.json": await KEY.encrypt(json.dumps(body), "json"),
    }
    documents = await rendering.render(files, age_keys=KEYS)
    assert [each.body.get("stringData") for each in documents] == [DATA, DATA, None, DATA, DATA]


async def test_decrypts_what_a_kustomization_reads(rendering):
    files = {
        "kustomization.yaml": "resources: [s.yaml]\n"
        "secretGenerator: [{name: made, envs: [a.env], files: [tls.key, a.ini]}]",
        "s.yaml": await KEY.encrypt(SECRET, only="^stringData$"),
        "a.env": await KEY.encrypt("TOKEN=swordfish\n", "dotenv"),
        "tls.key": await KEY.encrypt("private\n", "binary"),
        "a.ini": await KEY.encrypt("[db]\nuser = admin\n", "ini"),
    }
    secret, made = await rendering.render(files, age_keys=KEYS)
    data = {key: base64.b64decode(text).strip() for key, text in made.body["data"].items()}
    assert secret.body["stringData"] == DATA
    assert data == {"TOKEN": b"swordfish", "tls.key": b"private", "a.ini": b"[db]\nuser = admin"}
    assert rendering.redactor.redact("swordfish private admin") == "[secret] [secret] [secret]"
    with pytest.raises(TerminalError, match=r"a\.env: is encrypted with sops"):
        await rendering.render(files)
    assert len(await rendering.render(files, placeholders=True)) == 2


async def test_an_encrypted_file_is_never_applied_as_it_is(rendering):
    text = await KEY.encrypt(SECRET, only="^stringData$")
    for content, keys, message in [
        (text, (), "is encrypted with sops.*spec.decryption"),
        (text, (OTHER.secret,), f"none of the age keys fits.*{KEY.recipient}"),
        (text.replace("database", "other"), KEYS, "was changed after it was encrypted"),
        (text.partition("sops:")[0], KEYS, "no `sops` metadata"),
        (text.partition("sops:")[0], (), "no `sops` metadata"),
    ]:
        with pytest.raises(TerminalError, match=rf"a\.yaml.*{message}") as caught:
            await rendering.render({"a.yaml": content}, age_keys=keys)
        assert caught.value.reason == "BuildFailed"


async def test_no_other_key_service_is_called(rendering):
    with socket.create_server(("127.0.0.1", 0)) as vault:
        entry = {
            "vault_address": f"http://127.0.0.1:{vault.getsockname()[1]}",
            **dict.fromkeys(("engine_path", "key_name", "enc"), "x"),
            "created_at": "2024-01-02T00:00:00Z",
        }
        structured = await KEY.encrypt(SECRET)
        flat = "".join(f"sops_hc_vault__list_0__map_{k}={v}\n" for k, v in entry.items())
        for text in (
            structured.replace("sops:\n", f"sops:\n    hc_vault: [{json.dumps(entry)}]\n"),
            await KEY.encrypt("A=b\n", "dotenv") + flat,
        ):
            with pytest.raises(TerminalError, match="none of the age keys fits"):
                await rendering.render({"a.yaml": text}, age_keys=(OTHER.secret,))
        vault.setblocking(False)
        with pytest.raises(BlockingIOError):
            vault.accept()


def test_keys_come_from_agekey_entries_only():
    secret = {"a.agekey": f"# made today\r\n{KEY.secret}\r\nAGE-PLUGIN-X-1\n", "b": OTHER.secret}
    assert age_keys_of(secret, "keys") == (KEY.secret,)
    with pytest.raises(TerminalError, match="Secret keys has no age key"):
        age_keys_of({"b": OTHER.secret}, "keys")
