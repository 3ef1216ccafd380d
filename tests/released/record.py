"""Writes what this version stores, for every later version to read: `python -m tests.released.record`.

Run it once for each release that changes what is stored. The folders of earlier releases are never touched.
"""

import gzip
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import msgspec
from msgspec import inspect

from ledger.events import event_types
from tests.harness import AGENT, CHEAPER, PROJECT, make_project

REPLAYS = [("evaluate", id) for id in ("sign", "strict", "sequential", "recorded", "search-final")]

_AGENT = AGENT + 'grep -qs carefully "$3"/* || case $LAB_TASK in hard*) echo no > answer.txt ;; esac\n'
_PROJECT = PROJECT.replace("{out}\n", "{out} {bundle}\n  bundle: prompts\n")
_RECORDED = """\
id: recorded
hypothesis: It saves money.
primary: {metric: cost_per_run, better: lower}
rules: strict
tasks: {heldout: ["t*"], language: go}
arms: [{name: old, role: baseline, reports: [runs.csv]}, {name: new, role: candidate, reports: [runs.csv]}]
"""
_SEARCH = """\
id: search
split: {gate: [hard-dev-2]}
optimizer: {answers: [{rationale: Care helps., files: {care.md: Work carefully.}}]}
"""


def shape(kind):
    """All that decides how a type is stored: its fields' names, order, types and defaults."""
    if isinstance(kind, inspect.StructType):
        return [
            [field.encode_name, shape(field.type), "required" if field.required else _default(field)]
            for field in kind.fields
        ]
    inner = [getattr(kind, name) for name in ("type", "item_type", "value_type") if hasattr(kind, name)]
    inner += [*getattr(kind, "types", ()), *getattr(kind, "item_types", ())]
    return [type(kind).__name__, *map(shape, inner), *getattr(kind, "values", ())]


def shapes():
    return {
        f"{name}/{schema}": shape(inspect.type_info(kind)) for (name, schema), kind in event_types().items()
    }


def _default(field):
    value = field.default_factory() if callable(field.default_factory) else field.default
    return msgspec.json.encode(value).decode()


def lab(*arguments):
    command = [Path(sys.executable).with_name("lab"), *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def act(project):
    """A little of everything that a user does."""
    for name in ("dev-1", "dev-2", "1", "2", "3", "4", "5"):
        project.add_task(f"hard-{name}", split="dev" if "dev" in name else "heldout")
    project.write("prompts/system.md", "Write the answer.")
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", "../reviewer"], check=True)
    project.write("reviewers", f"reviewer {Path('../reviewer.pub').read_text()}")
    project.commit()

    worse = "{name: worse, role: simpler, set: {agent.skip: task-1}}"
    lab("declare", project.experiment("sign", [CHEAPER, worse], extra="budget: {cost: $5}"))
    lab("amend", "sign", "--iterations", "20")
    lab("run", "sign")
    lab("run", project.experiment("strict", extra="rules: strict"))
    lab("run", project.experiment("sequential", extra="rules: sequential\ntrials: 5"))
    rows = [
        f"{arm},t{n},{n % 7 > 0},{cost + n * n % 11}.25"
        for arm, cost in (("old", 9), ("new", 4))
        for n in range(30)
    ]
    project.write("runs.csv", "\n".join(["arm,task,success,cost", *rows]))
    lab("evaluate", project.write("recorded.yaml", _RECORDED))
    lab("grow", project.write("search.yaml", _SEARCH))
    lab("approve", "strict-cheaper", "--reviewer", "reviewer", "--key", "../reviewer")
    lab("promote", "strict-cheaper", "--write")
    lab("rollback", "strict-cheaper", "--write")
    lab("try", "tasks/hard-dev-1")
    lab("schedule", "add", "sign", "--cron", "0 3 * * *")
    lab("project", "add", "example", "lab.yaml")
    lab("token", "create", "auditor", "--role", "auditor")
    lab("token", "revoke", "auditor")
    declared = json.loads(lab("show", "1", "--json"))["body"]
    lab("redact", declared["tasks"][0]["solution"]["$blob"], "--reason", "To show that one can be.")
    return json.loads(lab("analyze", "--json"))["id"]


def record(out):
    scratch = Path(tempfile.gettempdir(), "example")
    scratch.mkdir()
    os.environ.update(LAB_HOME=str(scratch / "home"), LAB_ACTOR="author")
    approval = "approval: {reviewers: reviewers, signed: true}\n"
    project = make_project(scratch / "agent", tasks=3, agent=_AGENT, project=_PROJECT + approval)
    os.chdir(project.root)
    analysis = act(project)
    out.mkdir()
    key = json.loads(lab("keygen", "--out", scratch / "signer", "--name", "example", "--json"))[
        "verifier_key"
    ]
    (out / "checkpoint").write_text(lab("checkpoint", "--key-file", scratch / "signer"))
    lab("export", "strict", "--out", scratch / "export.tar")
    printed = {" ".join(command): lab(*command, "--json") for command in (*REPLAYS, ("show", analysis))}
    with closing(sqlite3.connect(scratch / "home/ledger.db")) as database:
        database.execute("VACUUM")
    for name, data in {
        "ledger.db": (scratch / "home/ledger.db").read_bytes(),
        "export.tar": (scratch / "export.tar").read_bytes(),
        "expected.json": json.dumps({"key": key, "printed": printed, "shapes": shapes()}).encode(),
    }.items():
        (out / f"{name}.gz").write_bytes(gzip.compress(data, mtime=0))
    shutil.rmtree(scratch)


if __name__ == "__main__":
    record(Path(sys.argv[1] if sys.argv[1:] else Path(__file__).with_name(version("labledger"))).resolve())
