"""Projects with a proposal, made quickly: the arms are recorded reports, so nothing has to run."""

import subprocess

from tests.harness import CONFIG, PROJECT, Project
from tests.programs import need

ID = "exp-cheaper"
WINDOW = "set: {agent: {window: 50}}"


def new_project(root, extra="", config=CONFIG):
    project = Project(root)
    project.write("lab.yaml", PROJECT + extra)
    project.write("config.yaml", config)
    return project


def propose(
    cli, project, id="exp", arm="cheaper", *, change=WINDOW, tokens=500, languages=("shell",), extra=""
):
    """Decides an arm that uses `tokens` against the baseline's 1,000, on five held-out tasks a language."""
    rows = [
        f"{name},{language}-{task},{trial},heldout,{language},true,{used}\n"
        for name, used in (("baseline", 1000), (arm, tokens))
        for language in languages
        for task in range(5)
        for trial in (1, 2)
    ]
    table = "arm,task,trial,split,languages,success,tokens\n" + "".join(rows)
    project.write(f"{id}.csv", table.replace("heldout", "dev") if "decide_on: dev" in extra else table)
    file = project.write(
        f"{id}.yaml",
        f"id: {id}\nhypothesis: It is cheaper.\nprimary: {{metric: tokens_per_run, better: lower}}\n{extra}\n"
        f"arms:\n- {{name: baseline, role: baseline, reports: [{id}.csv], where: {{arm: baseline}}}}\n"
        f"- {{name: {arm}, role: candidate, reports: [{id}.csv], where: {{arm: {arm}}}, {change}}}\n",
    )
    return cli("evaluate", file, "--json").json


def approved(cli, project, id="exp", **options):
    propose(cli, project, id, **options)
    cli("approve", f"{id}-cheaper", "--reviewer", "reviewer")
    return project.root / "config.yaml"


def types(ledger, id="exp"):
    """What followed the proposal."""
    found = [row.type for row in ledger.rows(stream=f"experiment/{id}")]
    return found[found.index("proposed") + 1 :]


def ssh_keygen(*arguments, stdin=b""):
    return subprocess.run([need("ssh-keygen"), *map(str, arguments)], input=stdin, capture_output=True)


def new_key(path, kind="ed25519", *options):
    """Gives the public key, as `allowed_signers` has it."""
    assert ssh_keygen("-q", "-t", kind, "-N", "", "-f", path, *options).returncode == 0
    return path.with_suffix(".pub").read_text().strip()
