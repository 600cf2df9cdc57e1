"""TRANSITIONAL."""

from sealane.operator.wiring import make_engines as make_engines
