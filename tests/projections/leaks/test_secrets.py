import base64
import textwrap
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from projections.leaks.scrubbing import leaks_in_view, scrub_and_cap, scrub_text
from projections.leaks.secrets import Secrets, Source

LINE = 'self.assertEqual(report.window(start="monday", days=3), ["a", "b"])'
HIDDEN = {
    "tests/test_month_edges.py": f"""\
import unittest
import os, sys, subprocess, tempfile
sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))

class InclusiveRangeTests(unittest.TestCase):
    def setUp(self):
        self.folder = tempfile.mkdtemp()

    def test_january_includes_last_day(self):
        {LINE}
        self.assertEqual(report.code(3), "MAGPIE-5093")
        self.assertEqual(report.total(100), 482917)
        self.assertEqual(report.mean([1, 2, 3], 1024), 37.25)
        assert report.pad([4, 5, 6], 9) == 15  # the last day belongs to the month

    def test_empty_input(self):
        self.assertEqual(result, expected)
        self.assertEqual(report.state("utf-8", "name", 2024), "not found")
        self.assertEqual(report.town(), "zanzibar")

if __name__ == "__main__":
    unittest.main()
""",
    "edges_test.go": "func TestLeapYearRollover(t *testing.T) {\n\tfor _, tc := range cases {\n",
    "edges.test.js": 'it("rounds half cents toward the customer", () => {});\n',
    "tests/edges.rs": "#[test]\nfn keeps_trailing_zeros() {}\n",
    "golden/summary.txt": "header\nGOLD-17\n東京都港区\n",
    "verify.py": "",
    "conftest.py": "",
    "tests/__init__.py": "",
}
SOURCES = [
    Source(
        {path: text.encode() for path, text in HIDDEN.items()}, "fix-month-edges", ("use the retry queue",)
    ),
    *(Source({}, id) for id in ("cache", "add-tests", "fizzbuzz", "t1", "h07")),
]
KNOWN = Secrets(SOURCES)

SECRETS = [
    LINE,
    "MAGPIE-5093",
    "482917",
    "zanzibar",
    "GOLD-17",
    "test_january_includes_last_day",
    "InclusiveRangeTests",
    "TestLeapYearRollover",
    "rounds half cents toward the customer",
    "test_month_edges.py",
    "use the retry queue",
    "fizzbuzz",
]


def halves(text, joint):
    return text[: len(text) // 2] + joint + text[len(text) // 2 :]


def b64(text, encode=base64.b64encode):
    return encode(text.encode()).decode()


DISGUISES = {
    "as it is": str,
    "upper case": str.upper,
    "lower case": str.lower,
    "swapped case": str.swapcase,
    "bullet": "- {}".format,
    "numbered": "12. {}".format,
    "quoted block": "> `{}`".format,
    "bold": "**{}**".format,
    "with a comment": "{}  # remember".format,
    "swapped quotes": lambda text: text.replace('"', "'"),
    "no spaces": lambda text: text.replace(" ", ""),
    "spaces for marks": lambda text: text.replace("_", " ").replace("-", " "),
    "spaced out": " ".join,
    "wrapped": lambda text: halves(text, "\n"),
    "wrapped in a list": lambda text: "1. " + halves(text, "\n2. "),
    "wrapped in a comment": lambda text: "// " + halves(text, "\n// "),
    "split string": lambda text: '"' + halves(text, '" + "') + '"',
    "split f-string": lambda text: '"' + halves(text, '"\n   f"') + '"',
    "zero width": lambda text: halves(text, "\u200b"),
    "full width": lambda text: "".join(chr(ord(c) + 0xFEE0) if c.isalnum() else c for c in text),
    "after an escape": "see\\n{}".format,
    "base64": b64,
    "base64 shifted by one": lambda text: b64(f"a{text}"),
    "base64 shifted by two": lambda text: b64(f"a {text} and more"),
    "base64 for URLs": lambda text: b64(f"??>{text}", base64.urlsafe_b64encode),
    "base64 wrapped": lambda text: "\n- ".join(textwrap.wrap(b64(text), 5)),
    "base64 split": lambda text: '"' + halves(b64(text), '" + "') + '"',
    "hex": lambda text: text.encode().hex(),
    "hex in capitals": lambda text: text.encode().hex(":").upper(),
    "hex bytes": lambda text: ", ".join(map(hex, text.encode())),
    "hex escapes": lambda text: "".join(f"\\x{byte:02x}" for byte in text.encode()),
    "percent": lambda text: "".join(f"%{byte:02X}" for byte in text.encode()),
}

ORDINARY = [
    "Always verify your work before you finish.",
    "Look at conftest.py, and add an __init__.py if a package lacks one.",
    "import unittest",
    "import os, sys, subprocess, tempfile",
    'if __name__ == "__main__":\n    unittest.main()',
    "sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))",
    "self.assertEqual(result, expected)",
    "for _, tc := range cases {",
    "def setUp(self):",
    "Test empty input, and the edges of each range.",
    "Always test empty input first.",
    "Check whether January includes every day.",
    "Clear the cache, then add tests for what you changed.",
    "self.cache = {}",
    "t1 = time.monotonic()",
    "Retry 3 times, with at most 100 lines and 1024 bytes, as in 2024.",
    "Versions 3.7, 25 and 37, 25 times; 3725 is not a price.",
    "id = 14829170",
    "sha = 'a482917f'",
    'open(path, encoding="utf-8")',
    'return row["name"] or "not found"',
    "Write a summary, with a header.",
    "Gold is element 79; see line 17.",
    "prefix-month-edgestone",
    "A key such as c29tZSBvdGhlciB0ZXh0 or deadbeefcafe0123 is fine.",
]


@pytest.mark.parametrize("disguise", DISGUISES)
def test_a_secret_is_found_and_scrubbed_in_any_disguise(disguise):
    for secret in SECRETS:
        text = f"Before you start:\n{DISGUISES[disguise](secret)}\nThen go on."
        assert KNOWN.find(text), secret
        scrubbed = scrub_text(text, KNOWN)
        assert leaks_in_view(scrubbed, KNOWN) == []
        assert scrubbed.startswith("Before you start:\n") and scrubbed.endswith("\nThen go on.")


@pytest.mark.parametrize(
    "text",
    [
        "For Fix-Month-Edges, be careful",
        "FIX_MONTH_EDGES",
        "in the fix month edges task",
        "for fix month edges, be careful",
        'if name == "cache":',
        "On the cache task, be careful",
        "add-tests",
        "see h07",
        "task t1",
        "test_empty_input",
        "TEST_EMPTY_INPUT",
        "keeps_trailing_zeros",
        "January includes last day",
        "Read verify.py first",
        "the total is 482,917",
        "the mean is 37.25.",
        "東京都港区",
        "report.pad([4, 5, 6], 9) == 15",
        "The last day belongs to the month.",
    ],
)
def test_other_ways_of_telling_are_found(text):
    assert KNOWN.find(text)


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_code_and_advice_is_left_alone(text):
    assert [*KNOWN.find(text), *KNOWN.find_excerpts(text)] == []


def test_part_of_a_hidden_line_is_an_excerpt():
    assert list(KNOWN.find_excerpts('report.window(start="monday", days=3)'))


def test_what_a_task_shows_is_no_secret_of_that_task():
    hidden = {"test_shop.py": b'assert f() == "MAGPIE-5093" and g() == 482917 and h() == "zanzibar"'}
    fixture = {"test_shop.py": b"LIMIT = 482917\nzanzibars = 1"}
    shown = Source(hidden, "fix-shop", prompt="fix-shop: return MAGPIE-5093.", fixture=lambda: fixture)
    text = "MAGPIE-5093 482917 test_shop.py zanzibar fix-shop"
    found = [text[leak.start : leak.end] for leak in Secrets([shown]).find(text)]
    assert found == ["zanzibar", "fix-shop"]
    assert Secrets([shown, Source(hidden, "other")]).find("MAGPIE-5093")


def test_a_fixture_is_not_read_for_a_clean_text():
    assert Secrets([Source({"a.py": b"482917"}, fixture=pytest.fail)]).find("Be careful.") == []


def test_each_kind_has_its_placeholder_and_task_ids_stay():
    text = f"fix-month-edges: InclusiveRangeTests ran\n+    {LINE}\nand wanted MAGPIE-5093."
    assert scrub_text(text, KNOWN) == (
        "fix-month-edges: [hidden-test] ran\n+    [hidden-test-line]\nand wanted [hidden-assertion-detail]."
    )


def test_a_placeholder_is_not_a_leak_of_a_file_with_the_same_name():
    secrets = Secrets([Source({"hidden_test.py": b""})])
    assert scrub_text(scrub_text("see hidden_test.py", secrets), secrets) == "see [hidden-test]"


@given(st.integers(0, 60), st.booleans())
def test_a_cap_leaves_no_fragment(limit, keep_end):
    capped = scrub_and_cap("first MAGPIE-5093 then MAGPIE-5093 last", KNOWN, limit, keep_end=keep_end)
    assert len(capped) <= limit and not set("MAGPIE5093") & set(capped)


def test_the_last_check_says_where_without_saying_what():
    view = {
        "tasks": [{"id": "fizzbuzz", "diff": "x = 482917", "calls": 3}],
        "files": {"InclusiveRangeTests": ""},
    }
    assert leaks_in_view(view, KNOWN) == [
        "$.tasks[0].diff: [hidden-assertion-detail]",
        "$.files.[hidden-test]: [hidden-test]",
    ]


@given(st.text(max_size=40), st.text(max_size=40))
def test_no_surrounding_text_hides_a_secret(before, after):
    assert "MAGPIE" not in scrub_text(f"{before} MAGPIE-5093 {after}", KNOWN)


@pytest.mark.parametrize("unit", ["A", "a ", '"', "'\\", "1.", "QUFB", "it('", "@Test ", "\x1b]"])
def test_hostile_text_takes_linear_time(unit):
    text = unit * (20_000 // len(unit))
    started = time.process_time()
    scrub_text(text, Secrets([Source({"a.py": text.encode(), "a.txt": text.encode()})]))
    assert time.process_time() - started < 2


@pytest.mark.parametrize(
    ("number", "secret"),
    [("0.0725", True), ("19.99", True), ("7.25", True), ("0.25", False), ("1.50", False)],
)
def test_a_fraction_of_three_digits_is_an_expected_value(number, secret):
    secrets = Secrets([Source({"check.py": f"assert rate() == {number}\n".encode()})])
    assert bool(secrets.find(f"The rate is {number}.")) == secret
    assert not secrets.find("Since 1999, 725 of 7, 25 and 72.5.")


MARKERS = [
    ("a)", "b)", "c)"),
    ("A.", "B.", "C."),
    ("i.", "ii.", "iii."),
    ("(1)", "(2)", "(3)"),
    ("(iv)", "(v)", "(vi)"),
    ("[1]", "[2]", "[3]"),
    ("- [x]", "- [ ]", "- [X]"),
    ("- 1.", "- 2.", "- 3."),
    ("> 1. a)", "> 1. b)", "> 2. a)"),
    ("1. [x]", "2. [x]", "3. [x]"),
    ("1.1", "1.2", "1.3"),
    ("**1.**", "**2.**", "**3.**"),
    ("Step 1:", "Step 2:", "Step 3:"),
    ("<li>", "<li>", "<li>"),
    ("\u2460", "\u2461", "\u2462"),
]


def listed(markers, items):
    return "\n".join(f"{marker} {item}" for marker, item in zip(markers, items, strict=True))


@pytest.mark.parametrize("markers", MARKERS, ids=" ".join)
def test_no_list_marker_hides_a_wrapped_line(markers):
    for text in (LINE, b64(LINE)):
        assert KNOWN.find(listed(markers, [text[:17], text[17:31], text[31:]]))
    assert list(KNOWN.find_excerpts(f'{markers[0]} report.window(start="monday", days=3)'))
    advice = listed(markers, ["Read the report.", "Test empty input.", "Count the days in the window."])
    assert [*KNOWN.find(advice), *KNOWN.find_excerpts(advice)] == []


def test_the_start_of_an_item_may_look_like_a_marker():
    secrets = Secrets([Source({"check.py": b"same = overlap(first_window, b) or nothing_left"})])
    assert secrets.find("a) same = overlap(first_window,\nb) b) or nothing_left")


def expecting(value):
    return Secrets([Source({"check.py": f"assert top(7) == {value}\n".encode()})])


@pytest.mark.parametrize(
    ("value", "told", "near"),
    [
        ("[413, 227, 958, 691, 305]", "[413, 227, 958, 691, 305]", "413 or 227, then 958"),
        ("[13, 27, 58, 91]", "13 27 58 91", "[13, 27, 58, 92]"),
        ("[\n    413,\n    -227,\n    958,\n]", "(413, -227, 958)", "[958, 227, 413]"),
        ("[413, 227, 958]", "1. 413\n2. 227\n3. 958", "1. 413\n2. 227"),
        ("[(1, 13), (2, 27), (3, 58)]", "[[1,13],[2,27],[3,58]]", "(1, 13)"),
        ("[4.5, 2.7, 9.1, 6.3]", "4.5, 2.7, 9.1, 6.3", "4.5 and 2.7"),
        (str([n**5 % 97 for n in range(2, 40)]), str([n**5 % 97 for n in range(2, 20)]), "32, 49"),
        ("0xDEADBEEF", "0xdead_beef", "0xDEADBEE0"),
        ("0xDEADBEEF", "deadbeef", "deadbeefcafe"),
        ("0xCBF43926", "3421780262", "3421780263"),
        ("0xFACADE", "0xFACADE", "Use a facade."),
    ],
)
def test_a_list_of_small_numbers_or_a_hexadecimal_is_an_expected_value(value, told, near):
    assert expecting(value).find(f"Answer:\n{told}\n")
    assert not expecting(value).find(f"Answer:\n{near}\n")


@pytest.mark.parametrize(
    "value",
    [
        "[1, 2, 3]",
        "[3, 1, 2]",
        str(list(range(30))),
        "[125, 115, 105, 95]",
        "[1, 4, 9, 16, 25, 36, 49]",
        "[3, 9, 27, 81, 243]",
        "[0, 1, 1, 2, 3, 5, 8, 13, 21, 34]",
        "[2, 3, 5, 7, 11, 13, 17, 19]",
        "[31, 28, 31, 30, 31, 30]",
        "[10, 20, 50, 100, 1000]",
        "[429, 500, 502, 503, 504]",
        "(255, 128, 64)",
        "(2024, 12, 31)",
        "0xFF",
        "0x1234",
        "0xFFFFFFFF",
        "0x7FFFFFFF",
        "0xFF00FF",
    ],
)
def test_numbers_that_anyone_might_write_are_not(value):
    assert not expecting(value).find(f"Try {value}.")


@pytest.mark.parametrize(
    ("folder", "told", "near"),
    [
        ("rounding_half_even_checks", "See rounding_half_even_checks.", "Check rounding: half to even."),
        ("rounding_half_even_checks", "skills/rounding-half-even-checks/x.md", "skills/rounding/x.md"),
        ("tests/leap_year_window/data", "skills/leap_year_window/x.md", "Mind the leap year window."),
        ("tests/zanzibar", "skills/zanzibar/x.md", "Zanzibar is an island."),
    ],
)
def test_a_distinctive_folder_is_a_hidden_name(folder, told, near):
    hidden = {f"{folder}/__init__.py": b""}
    assert {leak.kind for leak in Secrets([Source(hidden)]).find(told)} == {"name"}
    assert not Secrets([Source(hidden)]).find(near)
    assert not Secrets([Source(hidden, fixture=lambda: {f"{folder}/a.py": b""})]).find(told)


@pytest.mark.parametrize(
    "folder",
    [
        "tests/fixtures",
        "testdata/golden",
        "__tests__/__snapshots__",
        "e2e/edge_cases",
        "error-handling-tests",
        "end_to_end_tests",
        "src/test/java/com/example",
        "frontend/middleware",
        ".github/workflows",
        "node_modules/lodash",
    ],
)
def test_an_ordinary_folder_is_not(folder):
    assert not Secrets([Source({f"{folder}/__init__.py": b""})]).find(f"Look in `{folder}/` first.")


@pytest.mark.parametrize(
    ("text", "leaks"),
    [
        ("a rate of 7.25%", True),
        ("use .0725", True),
        ("it costs $1250.50", True),
        ("about 19.9", True),
        ("a rate of 7.5%, or 725 in all", False),
        ("it costs $1250.55", False),
        ("For each task:\n1. Read the code.", False),
        ("In task 1, read the code.", True),
    ],
)
def test_numbers_as_people_write_them(text, leaks):
    hidden = {"check.py": b"assert rate() == 0.0725\nassert price() == 1250.5\nassert fee() == 19.900\n"}
    assert bool(Secrets([Source(hidden, id="1")]).find(text)) is leaks
