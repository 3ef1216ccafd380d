"""The words that give nothing away.

`words.txt` holds the words found in at least four files, and two code bases, of the comments and manuals
of Python, Go, Perl and ten Python libraries.
"""

from functools import cache
from importlib import resources

_SCAFFOLDING = """
0 1 2 3 32 64 8 a abspath actual afterall aftereach all almost and append arg args argv as assert assertions
async await bar base bash baz be before beforeall beforeeach bin bool buf bytes c call capsys capture case
cases cfg charset chdir check class cleanup close cls code coding const content ctx cwd data deep def defer
delitem describe dict dir directory dirname down e each elif else encoding enter env eq equal equals err
error errorf errors eu euo except exception exe executable exists exit expect expected export f fail failed
failure failures false fatal fatalf file filename filepath finally fixture fmt fn foo for from func function
get getitem got helper html i if import importlib in init input insert instance int is isdir isfile it java
join json junit jupiter key kwargs len let line lines list load loader loads log main map mark mkdtemp mock
mod module monkeypatch msg n name new nil node none not null o of ok open or org os out output package panic
parametrize parent parents pass passed patch path pathlib pipefail plain platform print printf println
private proc pub public py pytest python python3 qux r raise raises range read repr require res resolve
result results return returncode rm rmtree root run s self set setitem setup sh shutil spec src static
stderr stdout str strict string strings strip struct subprocess super sys t tc teardown temp tempfile
temporary test testing tests text the this throw throws tmp tmpdir to total true try tt type unexpected
unittest up use usr utf v val value var verbosity void w want warnings while win with write x yield
"""
SCAFFOLDING = frozenset(_SCAFFOLDING.split())
"""A line made of these alone could be in any test."""

_GRAMMAR = (
    "a an and are as at be but by can cannot for from got has in is it must no not of on or the to was with"
)
GRAMMAR = frozenset(_GRAMMAR.split())
"""The words that hold a sentence together."""

_LAYOUT = """
acceptance androidtest assets baselines benches billing cassettes checks com cypress datasets django docker
e2e evals examples fixtures flask functional golden goldens grader graders grading graphql groovy helpers
hidden inputs integration integrationtest kotlin kubernetes mocks outputs payments perf playwright postgres
pycache react redis regression resources rust samples scala smoke snapshots specs stubs suite suites svelte
terraform testcase testcases testdata testfiles testlib testsuite testthat testutil testutils typescript
unit unittests utils verifier vue workflows
"""
LAYOUT = SCAFFOLDING.union(_LAYOUT.split())
"""Any project might name a folder with these."""

_EVERYDAY = """
afterwards briefly carelessly concise concisely diagnose hypothesis rerun summarise summarize symptom thorough
thoroughly behaviour colour analyse organise lint linter linting typo typos todo readme changelog
card cart discount gift invoice receipt refund shop coupon tax shipping
january february march april june july august september october november december
monday tuesday wednesday thursday friday saturday sunday
jest vitest mocha chai npm cargo pnpm yarn gradle maven conftest numpy pandas github localhost
operand operands iterable subscriptable unhashable nonetype dereference goroutine
"""
_ENDINGS = ("s", "es", "ed", "d", "ing", "ly", "er")


def is_ordinary(word: str) -> bool:
    """Whether a lower-case word, or a number, turns up in code and advice that know nothing of a task."""
    if word.isdecimal():
        return _is_round(word)
    known = _known()
    if word in known or (len(word) < 3 and word.isascii()):
        return True
    return any(word.endswith(end) and word.removesuffix(end) in known for end in _ENDINGS)


def _is_round(digits: str) -> bool:
    if len(digits.strip("0")) <= 2 or len(digits.lstrip("0")) <= 3 or len(set(digits)) == 1:
        return True
    if len(digits) > 20:
        return False
    number = int(digits)
    binary = number.bit_count() == 1 or (number + 1).bit_count() == 1
    return binary or 1970 <= number <= 2039 or number in (8080, 8601, 86400) or digits in "01234567890"


@cache
def _known() -> frozenset[str]:
    listed = resources.files(__package__).joinpath("words.txt").read_text("ascii")
    return SCAFFOLDING.union(listed.split(), _EVERYDAY.split())
