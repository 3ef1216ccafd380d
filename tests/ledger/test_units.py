import pytest
from hypothesis import given
from hypothesis import strategies as st

from ledger.values.units import format_duration, format_money, parse_duration, parse_money


@pytest.mark.parametrize(
    ("text", "micros"),
    [("$2.50", 2_500_000), ("$0.000001", 1), ("$.5", 500_000), ("$1,200.00", 1_200_000_000)],
)
def test_money(text, micros):
    assert parse_money(text) == micros


@pytest.mark.parametrize("text", ["2.50", "$", "$1.0000001", "$-1", "$2,50", "$1,200", "$1e3", "$NaN"])
def test_what_is_not_plainly_money_is_refused(text):
    with pytest.raises(ValueError, match=r"money|decimal"):
        parse_money(text)


@pytest.mark.parametrize(
    ("text", "millis"),
    [("90s", 90_000), ("1h30m", 5_400_000), ("1.5h", 5_400_000), ("300ms", 300), (".5s", 500)],
)
def test_go_durations(text, millis):
    assert parse_duration(text) == millis


@pytest.mark.parametrize("text", ["", "20", "1d", "-5s", "0s", "m", "5 m", "9" * 30 + "h"])
def test_what_is_not_a_duration_is_refused(text):
    with pytest.raises(ValueError, match="duration"):
        parse_duration(text)


@given(st.integers(1, 10**12))
def test_what_is_written_reads_back(amount):
    assert parse_money(format_money(amount)) == parse_duration(format_duration(amount)) == amount
