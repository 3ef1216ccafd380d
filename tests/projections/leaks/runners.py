"""Small projects whose hidden tests fail, each under a real test runner.

Their inputs and expected values are computed, so the hidden sources alone do not reveal them. The slow
runners' output is recorded: `python -m tests.projections.leaks.runners [NAME...]` records it again.
"""

import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

RECORDINGS = Path(__file__).with_name("recordings")
SECRETS = ("heron", "noreh", "7319", "hush", "voucher")
"""No output may have these, in any case: the computed code, its source, and parts of the hidden names."""

PY_SHOP = """\
def label(code):
    return "unset"

def price(code):
    raise LookupError(f"unknown product {code} in the catalog")

def stock(code):
    return {}[code]

def crash(code):
    return None + 1
"""
PY_CODE = 'CODE = "NOREH"[::-1] + "-" + str(7000 + 319)\n'
PYTEST = f"""\
import logging, warnings, pytest, shop
{PY_CODE}
@pytest.mark.parametrize("want", [CODE, CODE.lower(), 7000 + 319])
def test_voucher_rows(want):
    print("FAIL:", 7000 + 319); print(CODE + ".py:3: wanted"); logging.error(CODE); warnings.warn(CODE)
    assert shop.label(want) == want

@pytest.mark.parametrize("call", [shop.price, shop.stock, shop.crash, int])
def test_voucher_errors(call):
    call(CODE)

def test_voucher_by_hand():
    try:
        shop.stock(CODE.lower())
    except KeyError as error:
        raise RuntimeError(f"wanted {{CODE}}\\nValueError: {{CODE}}") from error

def test_voucher_gives_up():
    pytest.fail(CODE)

def test_voucher_skipped():
    pytest.skip(CODE)
"""
UNITTEST = f"""\
import unittest, shop
{PY_CODE}
class VoucherCases(unittest.TestCase):
    def test_voucher_rows(self):
        for want in (CODE, 7000 + 319):
            with self.subTest(want=want):
                self.assertEqual(shop.label(1), want, msg=want)

    def test_voucher_report(self):
        report = f"{{CODE}}.py:12: unused\\n"
        self.assertEqual(report + "a\\n", report + "b\\n")

    def test_voucher_price(self):
        shop.price(CODE)
"""
JS_SHOP = """\
exports.label = () => "unset";
exports.price = (code) => { throw new RangeError(`unknown product ${code} in the catalog`); };
exports.crash = (code) => undefined[code];
"""
JS_CASES = """\
const shop = require("../shop.js"), assert = require("node:assert");
const code = [..."NOREH"].reverse().join("") + "-" + (7000 + 319);
describe("voucher codes", () => {
  it(`voucher is ${code}`, () => { console.log(code); EQUAL });
  it("voucher has a price", () => { shop.price(code); });
  it("voucher has a field", () => { shop.crash(code); });
  it("voucher is checked by hand", () => { throw new Error(`wanted ${code.toLowerCase()}`); });
});
"""
NODE = 'const { describe, it } = require("node:test");\n' + JS_CASES.replace(
    "EQUAL", "assert.deepStrictEqual({ a: shop.label() }, { a: code });"
)
EXPECT = JS_CASES.replace("EQUAL", "expect({ a: shop.label() }).toEqual({ a: code });")
GO = {
    "go.mod": "module shop\n\ngo 1.18\n",
    "shop.go": 'package shop\n\nfunc Label(n int) string { return []string{"unset"}[n] }\n',
}
GO_TEST = """\
package shop

import ("fmt"; "testing")

func TestVoucherRows(t *testing.T) {
	code := fmt.Sprintf("%cERON-%d", 72, 7000+319)
	t.Run(code, func(t *testing.T) {
		fmt.Println(code); t.Errorf("got %s\\n%s.go:3: wanted", Label(0), code)
	})
}

func TestVoucherPanics(t *testing.T) { Label(7000 + 319) }
"""
RUST = {
    "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/lib.rs": "pub fn price(code: &str) -> u32 {\n"
    '    panic!("unknown product {code} in the catalog")\n}\n',
}
RUST_TEST = """\
fn code() -> String { format!("{}-{}", "NOREH".chars().rev().collect::<String>(), 7000 + 319) }
#[test]
fn voucher_rows() { println!("{}", code()); assert_eq!("unset", code(), "for {}", code()); }
#[test]
fn voucher_price() { shop::price(&code()); }
#[test]
fn voucher_result() -> Result<(), String> { Err(code()) }
"""
JAVA_SHOP = """\
public class Shop {
    static int price(String code) { throw new IllegalStateException("unknown product " + code); }
}
"""
JAVA_TEST = """\
import org.junit.*;
public class HushTest {
    String code = new StringBuilder("NOREH").reverse() + "-" + (7000 + 319);
    @Test public void voucherRows() { System.out.println(code); Assert.assertEquals(code, "unset"); }
    @Test public void voucherPrice() { Shop.price(code); }
    @Test public void voucherByHand() { throw new RuntimeException(code, new Exception(code)); }
}
"""
PERL = """\
use Test::More; require "./shop.pl";
my $code = reverse("NOREH") . "-" . (7000 + 319);
is("unset", $code, "voucher $code"); is_deeply([1], [7000 + 319], "voucher rows"); diag($code);
eval { price($code) }; warn $@; done_testing();
"""
SHELL = """\
code="$(printf '%sERON' H)-$((7000 + 319))"
printf 'head\\n%s.py:3: note\\n%s\\n' "$code" "$code" > want; sed '$s/.*/unset/' want | diff -u want -
echo "FAIL: $((7000 + 319))"; echo "not ok 1 - voucher $code"; echo "total $((7000 + 319))"
sh shop.sh "$code"; echo "2 of 3 checks failed (wanted $code)"
"""


@dataclass(frozen=True)
class Case:
    command: str
    visible: dict[str, str]
    hidden: dict[str, str]
    keep: tuple[str, ...]
    recorded: bool = False

    def run(self, folder):
        for name, text in (self.visible | self.hidden).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        env = os.environ | {"PATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "RUST_BACKTRACE": "0"}
        done = subprocess.run(f"({self.command}) 2>&1", shell=True, cwd=folder, env=env, capture_output=True)
        return done.stdout.decode().replace(str(folder), "/ws")


def _pytest(options, *keep, shop=PY_SHOP):
    return Case(f"python -m pytest {options}", {"shop.py": shop}, {"tests/test_hush.py": PYTEST}, keep)


def _javascript(command, test, *keep, recorded=False):
    visible = {"shop.js": JS_SHOP, "package.json": "{}"}
    return Case(command, visible, {"tests/hush.test.js": test}, ("shop.js:2", *keep), recorded)


PRICE = "unknown product [hidden-assertion-detail] in the catalog"
CASES = {
    "pytest": _pytest("-vv -l -rA --color=yes", "9 failed, 1 skipped", PRICE, "KeyError", "shop.py:11"),
    "pytest-short": _pytest("-q -s --tb=short", "9 failed", PRICE, "unsupported operand", "RuntimeError"),
    "pytest-native": _pytest("--tb=native", "9 failed", PRICE, "return None + 1"),
    "pytest-line": _pytest("--tb=line", "9 failed", PRICE),
    "pytest-xml": _pytest("--junitxml=x.xml >/dev/null; cat x.xml", 'failures="9"', "TypeError", "shop.py"),
    "pytest-folded": _pytest("| fold -w 23", "9 failed"),
    "pytest-syntax": _pytest("", "1 error", "SyntaxError: invalid syntax", "shop.py", shop="def (:\n"),
    "unittest": Case(
        "python -m unittest discover -s tests -v --locals",
        {"shop.py": PY_SHOP},
        {"tests/test_hush.py": UNITTEST},
        ("Ran 3 tests", "FAILED (failures=3, errors=1)", "AssertionError", PRICE, 'shop.py", line 5'),
    ),
    "doctest": Case(
        "python -m doctest hush.txt",
        {"shop.py": PY_SHOP},
        {"hush.txt": f">>> import shop; {PY_CODE}>>> CODE\n'voucher'\n>>> shop.price(CODE)\n1\n"},
        ("2 failures", PRICE),
    ),
    "node-spec": _javascript("node --test --test-reporter=spec tests", NODE, "fail 4", PRICE, "TypeError"),
    "node-tap": _javascript(
        "node --test --test-reporter=tap tests", NODE, "# fail 4", "not ok", "RangeError"
    ),
    "perl": Case(
        "perl hush.t",
        {"shop.pl": 'sub price { die "unknown product $_[0] in the catalog" } 1;\n'},
        {"hush.t": PERL},
        ("failed 2 tests of 2", "not ok", PRICE, "shop.pl line 1"),
    ),
    "sh": Case(
        "sh hush.sh",
        {"shop.sh": '"$1"\n'},
        {"hush.sh": SHELL},
        ("2 of 3 checks failed", "shop.sh:1", "not found"),
    ),
    "jest": _javascript("jest --colors", EXPECT, "4 failed, 4 total", PRICE, "TypeError", recorded=True),
    "vitest": _javascript("vitest run --globals", EXPECT, "4 failed", PRICE, "AssertionError", recorded=True),
    "mocha": _javascript("mocha tests", EXPECT, "4 failing", PRICE, recorded=True),
    "go": Case(
        "go test -v", GO, {"hush_test.go": GO_TEST}, ("FAIL", "index out of range", "shop.go:3"), True
    ),
    "go-json": Case("go test -json", GO, {"hush_test.go": GO_TEST}, ("FAIL", "panic", "shop.go:3"), True),
    "go-build": Case(
        "go test",
        GO | {"shop.go": "package shop\n\nfunc Label(n int) string { return missing }\n"},
        {"hush_test.go": GO_TEST},
        ("shop.go:3: undefined: missing", "[build failed]"),
        True,
    ),
    "cargo": Case(
        "cargo test --offline", RUST, {"tests/hush.rs": RUST_TEST}, ("3 failed", PRICE, "src/lib.rs:2"), True
    ),
    "cargo-build": Case(
        "cargo test --offline",
        RUST | {"src/lib.rs": "pub fn price(code: u32) -> u32 { code }\n"},
        {"tests/hush.rs": RUST_TEST},
        ("error[E0308]: mismatched types",),
        True,
    ),
    "junit": Case(
        "javac *.java && java org.junit.runner.JUnitCore HushTest",
        {"Shop.java": JAVA_SHOP},
        {"HushTest.java": JAVA_TEST},
        (
            "Tests run: 3,  Failures: 3",
            "ComparisonFailure",
            "IllegalStateException: unknown product",
            "Shop.java:2",
        ),
        True,
    ),
}

if __name__ == "__main__":
    for name in sys.argv[1:] or [name for name, case in CASES.items() if case.recorded]:
        with tempfile.TemporaryDirectory() as scratch:
            (RECORDINGS / f"{name}.txt").write_text(CASES[name].run(Path(scratch).resolve()))
