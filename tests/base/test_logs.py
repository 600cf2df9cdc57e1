import io
import json
import logging

import pytest

from sealane.base.logs import configure_logs


@pytest.fixture
def logged(monkeypatch):
    root, ours = logging.getLogger(), logging.getLogger("sealane")
    levels = root.level, ours.level
    monkeypatch.setattr(root, "handlers", [])

    def logged(encoding):
        stream = io.StringIO()
        configure_logs("debug", encoding, logging.StreamHandler(stream))
        logging.getLogger("aiohttp").debug("a request body")
        logging.getLogger("sealane.x").debug("at %s", "v1", extra={"fields": {"name": "app"}})
        return stream.getvalue()

    yield logged
    root.setLevel(levels[0])
    ours.setLevel(levels[1])


def test_a_json_line_has_its_fields_and_libraries_stay_quiet(logged):
    entry = json.loads(logged("json"))
    assert entry.pop("ts")
    assert entry == {"level": "debug", "logger": "sealane.x", "msg": "at v1", "name": "app"}


def test_a_console_line_ends_with_its_fields(logged):
    assert logged("console").endswith(" debug   at v1 name=app\n")
