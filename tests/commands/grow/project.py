"""A project to search in. Its agent solves a task when the bundle says `look twice`, or has the task's word.

A bundle that says `squander` costs ten times as much, and one that says `gate blind` fails the gate tasks.
"""

import json

from tests.harness import Project, git

AGENT = """\
bundle=$1 prompt=$2 out=$3
says() { grep -rqF -e "$1" "$bundle"; }
word=$(sed 's/.* //' "$prompt")
if says 'look twice' || says "$word" || grep -q easy "$prompt"; then echo solved > answer.txt; fi
if says 'gate blind'; then case $LAB_TASK in gate-*) echo wrong > answer.txt ;; esac; fi
cost=0.01; if says squander; then cost=0.1; fi
echo "{\\"model_calls\\": 2, \\"input_tokens\\": 100, \\"output_tokens\\": 0, \\"cost\\": $cost,
  \\"seconds\\": 1}" > "$out/usage.json"
"""

WORDS = {
    "train-a1": "walrus",
    "train-b2": "heron",
    "gate-c3": "otter",
    "gate-d4": "easy",
    **{f"held-e{n}": word for n, word in enumerate(("bison", "gecko", "lemur", "tapir", "viper"))},
}
GOOD = {"files": {"advice.md": "Always look twice.\n"}, "rationale": "It stops too early."}


def secrets(task):
    """The hidden file's stem, its test's name, a value, and a line."""
    word, number = WORDS[task], 731_459 + 1013 * list(WORDS).index(task)
    value = f"ZQ-{number}-KX"
    return f"verify_{word}_quux", f"test_{word}_rounds_frob", value, f'expected_{word}_token="{value}" # zorp'


def hidden_test(task):
    _, name, _, line = secrets(task)
    return (
        f'{line}\n{name}() {{\n  test "$(cat answer.txt)" = solved && return\n'
        f'  echo "FAIL {name}: wanted $expected_{WORDS[task]}_token"; exit 1\n}}\n{name}\n'
    )


def make_search_project(root, *, agent=AGENT, extra="sandbox: off\n"):
    made = Project(root)
    made.write("agent.sh", agent)
    made.write("prompts/system.md", "Do the task.\n")
    command = "sh {arm}/agent.sh {bundle} {prompt_file} {out}"
    made.write("lab.yaml", f"min_languages: 1\nharness:\n  command: {command}\n  bundle: prompts\n{extra}")
    for task, word in WORDS.items():
        split, name = "heldout" if task.startswith("held") else "dev", f"{secrets(task)[0]}.sh"
        made.write(
            f"tasks/{task}/task.yaml",
            f"split: {split}\nlanguages: [shell]\nprompt: Answer about the {word}\nverify: sh {name}\n",
        )
        made.write(f"tasks/{task}/repo/answer.txt", "unsolved\n")
        made.write(f"tasks/{task}/hidden/{name}", hidden_test(task))
    git(root, "init", "-q")
    made.commit()
    return made


def spec(project, *answers, optimizer=None, **keys):
    chosen = optimizer or {"answers": list(answers)}
    written = {"id": "search", "split": {"gate": ["gate-*"]}, "optimizer": chosen, **keys}
    return project.write("grow.yaml", json.dumps(written, indent=1))


def advice(text, name="advice.md"):
    return {"files": {name: text}}


def stages(report):
    return [each["stage"] or each["state"] for each in report["iterations"]]


def document(home, version, name):
    return json.loads((home / "runs/search/versions" / str(version) / name).read_text())
