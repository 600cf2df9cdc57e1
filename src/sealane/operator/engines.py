"""TRANSITIONAL."""

from typing import Any

from sealane.reconciler.engine_deps import EngineDeps
from sealane.registry import ADAPTERS


def make_engines(*args: Any) -> Any:
    deps = EngineDeps(*args)
    return {name: adapter.make_engine(deps) for name, adapter in ADAPTERS.items()}
