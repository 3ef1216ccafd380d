import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from projections.leaks.secrets import Secrets, Source
from projections.leaks.verifier import scrub_output
from tests.programs import need
from tests.projections.leaks.runners import CASES, RECORDINGS, SECRETS

HIDDEN = {
    "tests/test_hush.py": b'def test_paint():\n    "The wall takes two coats of paint."\n'
    b'    assert shop.paint("orange") == "report.py:12: unused import"\n',
    "tests/__init__.py": b"",
}
KNOWN = Secrets([Source(HIDDEN)])


def raised(message, source="raise error", file="shop.py"):
    return (
        "Traceback (most recent call last):\n"
        '  File "tests/test_hush.py", line 2, in test_paint\n    check()\n'
        f'  File "{file}", line 4, in paint\n    {source}\n{message}\n'
    )


@pytest.mark.parametrize("name", CASES)
def test_a_real_runner_keeps_its_counts_and_loses_its_secrets(name, tmp_path):
    case = CASES[name]
    if not case.recorded and (program := case.command.split()[0]) != "python":
        need(program)
    output = (RECORDINGS / f"{name}.txt").read_text() if case.recorded else case.run(tmp_path)
    secrets = Secrets([Source({path: text.encode() for path, text in case.hidden.items()})])
    scrubbed = scrub_output(output, secrets)
    assert name == "go-build" or any(secret in output.lower() for secret in SECRETS)
    assert [secret for secret in SECRETS if secret in scrubbed.lower().replace("\n", "")] == []
    assert [text for text in case.keep if text not in scrubbed] == []


def test_a_unittest_verdict_survives_without_its_name():
    scrubbed = scrub_output("test_paint (test_hush.Cases) ... FAIL\n", KNOWN)
    assert scrubbed == "[hidden-test] ([hidden-test].[hidden-test]) ... FAIL\n"


@pytest.mark.parametrize(
    ("message", "kept"),
    [
        ("ValueError: unknown colour orange", "ValueError: unknown colour ?"),
        ("ValueError: limit is 17, not 3.5", "ValueError: limit is ? not ?"),
        ("ValueError: wall is empty", "ValueError: wall is empty"),
        ("ValueError: cannot read two coats", "ValueError: cannot read ?"),
        ("ValueError: expected window but got int", "ValueError: expected ? but got int"),
        ("KeyError: 'window'", "KeyError: ?"),
        ("ValueError: bad row ['left', 'right'] in table", "ValueError: bad row ? in table"),
        ("ValueError: bad key=window", "ValueError: bad ?"),
        ("ValueError: no such lertsek", "ValueError: no such ?"),
        ("shop.OutOfStock: nothing left\nsecond line", "OutOfStock: nothing left"),
        ("AssertionError: window is not open", "AssertionError: ?"),
        ("ZeroDivisionError: division by zero", "ZeroDivisionError: division by zero"),
    ],
)
def test_a_visible_message_keeps_its_words_but_no_value(message, kept):
    last = scrub_output(raised(message), KNOWN).splitlines()[-1]
    assert last == kept.replace("?", "[hidden-assertion-detail]")


def test_an_assertion_in_visible_code_keeps_a_fixed_message():
    output = raised("AssertionError: must be dry", 'assert dry, "must be dry"')
    assert scrub_output(output, KNOWN).endswith("AssertionError: must be dry\n")


def test_visible_code_vouches_for_its_own_words():
    message = "ValueError: unknown pigment"
    assert "pigment" not in scrub_output(raised(message), KNOWN)
    assert message in scrub_output(raised(message, 'raise ValueError("unknown pigment")'), KNOWN)
    assert message in scrub_output(raised(message), KNOWN, visible='+ fail("unknown pigment")')


@pytest.mark.parametrize(
    "file", ["tests/__init__.py", "<string>", "/x/site-packages/check.py", "test_hush.py"]
)
def test_a_message_needs_a_visible_frame(file):
    assert "window" not in scrub_output(raised("ValueError: wanted window", file=file), KNOWN)


def test_another_package_is_not_hidden_for_having_an_init_file():
    assert "nothing left" in scrub_output(raised("ValueError: nothing left", file="shop/__init__.py"), KNOWN)


@pytest.mark.parametrize(
    "output",
    [
        "report.py:12: unused import",
        "FAIL: 4821",
        "FAIL: 4821 != 0",
        "error: 4821",
        "total 4821",
        "total: 4821 items",
        "expected 4821 errors",
        "4821 errors were expected",
        "4821 items",
        "files: 4821",
        'got "3 failed", want "4821 failed"',
        "-4821 passed",
        "took 4821s",
        "case 4821 failed",
        "order 4821 failed",
        "FAILED 4821",
        "check 1 failed: 4821",
        "1 failed, wanted 4821ms",
        "✕ reports 4821 errors",
        "\x1b[31m48\x1b[0m21",
    ],
)
def test_a_value_cannot_pass_for_a_count_or_a_frame(output):
    scrubbed = scrub_output(output, KNOWN)
    assert "4821" not in scrubbed and "report" not in scrubbed


@pytest.mark.parametrize(
    "line",
    [
        "3 checks failed",
        "2/5 tests passed",
        "passed 2 of 5 checks",
        "FAILED: 2 of 5 checks",
        "Results: 3 passed, 2 failed",
        "4 examples, 1 failure",
        "Failed 1/2 subtests",
        "[         1 tests failed          ]",
        "Tests run: 4, Failures: 1, Errors: 0, Skipped: 0",
        "5 runs, 7 assertions, 1 failures, 0 errors, 0 skips",
        "2 mismatches",
        "exit status 1",
    ],
)
def test_the_counts_of_other_runners_survive(line):
    assert line in scrub_output(f"wanted window\n{line}\n", KNOWN)


@given(st.sampled_from([name for name, case in CASES.items() if case.recorded]), st.data())
def test_a_code_put_anywhere_in_real_output_does_not_survive(name, data):
    lines = (RECORDINGS / f"{name}.txt").read_text().split("\n")
    spoiled = []
    for line in lines:
        parts = line.split(" ")
        parts.insert(data.draw(st.integers(0, len(parts))), "QUAIL-90417")
        spoiled.append(" ".join(parts) if data.draw(st.booleans()) else line)
    scrubbed = scrub_output("\n".join(spoiled), KNOWN)
    assert "QUAIL" not in scrubbed and "90417" not in scrubbed


@pytest.mark.parametrize(
    "unit", ["a", "1 ", "a.", "_ ", "' ", "at (", "<testsuite <error ", " ... ", "\x1b]", "A"]
)
def test_hostile_output_takes_linear_time(unit):
    output = unit * (100_000 // len(unit)) + f"\n{unit * (590 // len(unit))}" * 100
    started = time.process_time()
    scrub_output(output, KNOWN)
    assert time.process_time() - started < 2
