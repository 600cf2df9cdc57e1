import pytest

from sealane.base.duration import format_duration, parse_duration


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("0", 0),
        ("90s", 90),
        ("1h30m", 5400),
        ("1.5h", 5400),
        (".5m", 30),
        ("2d", 172800),
        ("1m500ms", 60.5),
        ("1000000µs", 1),
        ("1000000\u03bcs", 1),
    ],
)
def test_reads_durations_as_go_does(text, seconds):
    assert parse_duration(text) == pytest.approx(seconds)


@pytest.mark.parametrize("text", ["", "5", "-1s", "1 s", "1s\n", "1w", "s", "1e3s", "9" * 99 + "s"])
def test_anything_else_is_refused_with_an_example(text):
    with pytest.raises(ValueError, match="write it like 90s"):
        parse_duration(text)


@pytest.mark.parametrize(
    ("seconds", "text"), [(-1, "0s"), (59.9, "59s"), (3601, "1h"), (3725, "1h2m"), (90000, "1d1h")]
)
def test_shows_the_two_largest_units(seconds, text):
    assert format_duration(seconds) == text
