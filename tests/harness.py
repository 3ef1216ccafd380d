"""A tiny real project: a git repository with a shell-script agent, its configuration and its tasks.

The agent writes the answer unless `skip` names the task, and reports tokens in proportion to `window`.
"""

import subprocess
from dataclasses import dataclass
from pathlib import Path

AGENT = """\
config=$1 out=$2
setting() { sed -n "s/^  $1: *\\([^ #]*\\).*/\\1/p" "$config" | head -n 1; }
case "$(setting skip)" in "$LAB_TASK" | all) ;; *) echo solved > answer.txt ;; esac
echo "{\\"model_calls\\": 2, \\"input_tokens\\": $(($(setting window) * 10)), \\"output_tokens\\": 0,
  \\"cost\\": 0.01, \\"seconds\\": 1}" > "$out/usage.json"
"""

CONFIG = """\
# The agent's settings.
agent:
  window: 100  # tokens of history
  skip: none
  verbose: false
"""

PROJECT = """\
harness:
  command: sh {arm}/agent.sh {config} {out}
  config: config.yaml
tunables:
  agent.window: {type: int, min: 1}
  agent.skip: {type: str}
  agent.verbose: {type: bool}
workloads: agent.workloads
patches: {allow: ["*.sh"]}
min_languages: 1
"""

CHEAPER = "{name: cheaper, role: candidate, set: {agent: {window: 50}}}"


def git(folder, *arguments):
    return subprocess.run(
        ["git", "-C", folder, *arguments], check=True, capture_output=True, text=True
    ).stdout


@dataclass
class Project:
    root: Path

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def commit(self):
        git(self.root, "add", "-A")
        git(self.root, "commit", "-q", "--allow-empty", "-m", "change")
        return git(self.root, "rev-parse", "HEAD").strip()

    def add_task(self, name, *, split="heldout", language="shell", extra=""):
        self.write(
            f"tasks/{name}/task.yaml",
            f"split: {split}\nlanguages: [{language}]\nprompt: Write it.\nverify: sh check.sh\n{extra}",
        )
        self.write(f"tasks/{name}/repo/answer.txt", "unsolved\n")
        self.write(f"tasks/{name}/hidden/check.sh", 'test "$(cat answer.txt)" = solved\n')
        self.write(f"tasks/{name}/solution/answer.txt", "solved\n")

    def experiment(self, id="exp", arms=(CHEAPER,), *, metric="tokens_per_run", better="lower", extra=""):
        listed = "".join(f"  - {arm}\n" for arm in ("{name: baseline, role: baseline}", *arms))
        return self.write(
            f"{id}.yaml",
            f"id: {id}\nhypothesis: A smaller window is cheaper.\n"
            f"primary: {{metric: {metric}, better: {better}}}\n"
            f"tasks: {{dirs: [tasks]}}\n{extra}\narms:\n{listed}",
        )


def make_project(root, *, tasks=5, agent=AGENT, project=PROJECT, extra="", sandbox=False):
    """Five held-out tasks are the fewest on which the sign test can accept. The sandbox is off for speed."""
    made = Project(Path(root))
    made.write("agent.sh", agent)
    made.write("config.yaml", CONFIG)
    made.write("lab.yaml", project + extra + ("" if sandbox else "\nsandbox: off\n"))
    for number in range(1, tasks + 1):
        made.add_task(f"task-{number}")
    git(made.root, "init", "-q")
    made.commit()
    return made


def decided_project(cli, root, **options):
    """Runs `exp`, whose arm `cheaper` is accepted and proposed as `exp-cheaper`."""
    made = make_project(root, **options)
    cli("run", made.experiment())
    return made
