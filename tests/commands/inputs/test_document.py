from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from commands.inputs.experiment import parse_experiment_file
from commands.inputs.project import parse_project
from ledger.errors import BadInput

EXPERIMENT = """\
id: exp
hypothesis: It helps.
primary: {metric: success_rate, better: higher}
arms:
  - {name: base, role: baseline}
  - name: new
    role: candidate
    set: {a: 1}
"""


def experiment(text):
    return parse_experiment_file(text if isinstance(text, bytes) else text.encode(), Path("e.yaml")).value


def project(text):
    return parse_project(text.encode(), Path("lab.yaml")).value


@pytest.mark.parametrize(
    "saved",
    [
        EXPERIMENT.encode("utf-8-sig"),
        EXPERIMENT.encode("utf-16"),
        EXPERIMENT.encode("utf-16-be"),
        EXPERIMENT.replace("\n", "\r\n").encode(),
        EXPERIMENT.replace("role: baseline", "Role: BASELINE").encode(),
        f"---\n{EXPERIMENT}...\n".encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(saved):
    assert experiment(saved) == experiment(EXPERIMENT)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "    role: cand",
            "    rolle: cand",
            "e.yaml:7: arms[1].rolle: unknown key 'rolle'; did you mean 'role'?",
        ),
        (
            "success_rate",
            "sucess_rate",
            "e.yaml:3: primary.metric: unknown metric 'sucess_rate'; did you mean",
        ),
        ("id: exp", "id: ../exp", "e.yaml:1: id: '../exp' must be"),
        ("id: exp", "id: exp\nid: again", "e.yaml:2: id: this key is given twice"),
        ("id: exp", "id: exp\ntrials: 1", "e.yaml:2: trials: one trial cannot"),
        ("id: exp", "id: exp\ntrials: two", "e.yaml:2: trials: expected a number"),
        ("id: exp", "id: exp\nbounds: {cost: 2.50}", "e.yaml:2: bounds.cost: '2.50' is not an amount"),
        (
            "id: exp",
            "id: exp\nbounds: {wall_clock: 20}",
            "e.yaml:2: bounds.wall_clock: '20' is not a duration",
        ),
        ("id: exp", "id: exp\nbounds: {iterations: 0}", "e.yaml:2: bounds.iterations: 0 is too small"),
        ("hypothesis: It helps.\n", "", "'hypothesis' is required"),
        ("name: new", "name: base", "e.yaml:6: arms[1].name: another arm"),
        ("role: candidate", "role: simpler", "e.yaml:4: arms: an experiment has exactly one baseline"),
        ("set: {a: 1}", "set: {a: 1}\n    patch: p", "e.yaml:9: arms[1].patch: one change per arm"),
        ("set: {a: 1}", "against: [nwe]", "e.yaml:8: arms[1].against: no other arm"),
        ("    set: {a: 1}\n", "", "e.yaml:6: arms[1]: it changes nothing"),
        ("set: {a: 1}", "set: {a: 1", "this is not valid YAML"),
    ],
)
def test_a_mistake_is_named_with_its_line(old, new, message):
    with pytest.raises(BadInput) as raised:
        experiment(EXPERIMENT.replace(old, new))
    assert message in str(raised.value)


def test_scalars_take_the_type_of_their_field():
    value = project(
        "harness: {command: 1e10}\nsandbox: {network: Yes}\ntunables: {a: {choices: [off, 1, true]}}"
    )
    assert value.harness.command == "1e10"
    assert value.confinement.network is True
    assert value.tunables["a"].choices == ("off", 1, True)


def test_merge_keys_and_aliases_work():
    value = project("tunables:\n  a: &int {type: int, min: 1}\n  b: {<<: *int, min: 2}\n")
    assert (value.tunables["b"].type, value.tunables["b"].min) == ("int", 2)


@pytest.mark.parametrize("form", ["[{0}, {0}, {0}, {0}]", "{{<<: [{0}, {0}, {0}, {0}]}}"])
def test_an_alias_bomb_is_refused(form):
    levels = "".join(f"      k{n + 1}: &a{n + 1} {form.format(f'*a{n}')}\n" for n in range(30))
    with pytest.raises(BadInput, match="expands to over"):
        experiment(EXPERIMENT.replace("set: {a: 1}\n", "set:\n      k0: &a0 {x: 1}\n" + levels))


@given(
    st.integers(0, len(EXPERIMENT)), st.integers(0, 9), st.text("{}[]:,-&*!|>'\"%#\n\t ax1.\0", max_size=8)
)
def test_no_damage_gives_anything_but_a_message(at, cut, inserted):
    try:
        assert experiment(EXPERIMENT[:at] + inserted + EXPERIMENT[at + cut :]).arms
    except BadInput as error:
        assert "e.yaml" in str(error)
