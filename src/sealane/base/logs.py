"""Structured logs. Give context as `extra={"fields": {...}}`; redact a text before logging it."""

import json
import logging
from datetime import UTC, datetime
from typing import Any


class _Formatter(logging.Formatter):
    def __init__(self, encoding: str) -> None:
        super().__init__()
        self._json = encoding == "json"

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        level, message = record.levelname.lower(), record.getMessage()
        fields: dict[str, Any] = dict(getattr(record, "fields", {}))
        trace = self.formatException(record.exc_info) if record.exc_info else ""
        if self._json:
            entry = {"ts": time, "level": level, "logger": record.name, "msg": message, **fields}
            return json.dumps(entry | ({"trace": trace} if trace else {}), default=str)
        context = "".join(f" {name}={value}" for name, value in fields.items())
        return f"{time} {level:<7} {message}{context}\n{trace}".rstrip()


def configure_logs(level: str, encoding: str, handler: logging.Handler | None = None) -> None:
    """Sends logs to stderr, or to `handler`, as `json` or `console` lines."""
    handler = handler or logging.StreamHandler()
    handler.setFormatter(_Formatter(encoding))
    # Libraries log only warnings at any level, because their debug output holds request bodies.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("sealane").setLevel(level.upper())
