"""TRANSITIONAL."""

from sealane.registry import GATED as GATED
