"""Names and numbers that nobody meant to type."""

import os

from tests import proposed

ODD = [
    "",
    " ",
    os.fsdecode(b"a\xff"),
    "x" * 5000,
    "9" * 30,
    "9" * 5000,
    "\u00b2",
    "..",
    "~no-such-user/a",
    "a\nb",
]
ODD += ["exp@0", "exp@", "exp@\u00b2", "exp@" + "9" * 5000, "loop", "loop.yaml"]
ALWAYS = ["", ODD[2], "9" * 30, "loop"]
LINES = """\
show @
evaluate @
evaluate exp --out @
evaluate exp --out out --rules @
run @
plan @
declare @
try @
grow @
amend @ --iterations 5
amend exp --iterations @
approve @ --reviewer reviewer
approve exp-cheaper --reviewer @
revoke exp-cheaper --reviewer @
promote @
promote exp-cheaper --project @
rollback exp-cheaper --write --reason @
log @
log --ledger @
verify @
verify --checkpoint @ --key @
prove @
checkpoint --key-file @
export @ --out exported
export exp --out @
import @
redact @ --reason why
ingest @
ingest exp.csv --where @
analyze @
analyze exp.csv --tasks @
hypothesize @
resolve @
scrub exp.csv --hidden @
check tasks @
check patch @
check bundle @
keygen --out @
worktree @
token create @ --role auditor
token revoke @
project add @ lab.yaml
project add name @
schedule add @ --every 6h
schedule add exp.yaml --cron @
schedule remove @
"""


def test_no_argument_is_a_crash(cli, tmp_path, monkeypatch):
    project = proposed.new_project(tmp_path / "above/project")
    monkeypatch.chdir(project.root)
    proposed.approved(cli, project)
    for name in ("loop", "loop.yaml"):
        (project.root / name).symlink_to(name)
    crashes = []
    for line in LINES.splitlines():
        for odd in ODD if os.environ.get("LAB_FUZZ_SECONDS") else ALWAYS:
            try:
                assert cli(
                    *(odd if word == "@" else word for word in line.split()), "--json", status=None
                ).out
            except Exception as error:
                crashes.append(f"{line} with {odd[:20]!a}: {error!r:.100}")
    assert not crashes, "\n".join(crashes)
    cli("verify")
