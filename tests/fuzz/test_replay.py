"""The fuzz targets, on their seeds and on all that they have found. It needs no atheris."""

import pytest

from fuzz.corpus import FINDINGS, SEEDS, inputs_of
from fuzz.targets import TARGETS


@pytest.mark.parametrize("name", sorted({*TARGETS, *SEEDS, *FINDINGS}))
def test_seeds_and_past_findings_pass_every_target(name):
    assert inputs_of(name)
    for data in inputs_of(name):
        TARGETS[name](data)
