"""From an experiment's runs to its verdicts. `verdict` asks the questions, and a rule set's tests answer."""

from decimal import Decimal

from ledger.errors import Refused
from ledger.values.design import Policy, Rules
from projections.decision import Decision
from projections.evidence import Evidence
from projections.rules.case import Case, arrange, in_order
from projections.rules.entries import baseline_entry, entry
from projections.rules.gate import DEFAULT_POLICY
from projections.rules.metrics import METRICS
from projections.rules.notes import notes
from projections.rules.ruleset import RuleSet
from projections.rules.sign import SIGN_1
from projections.rules.verdict import Ruling, rule

__all__ = ["DEFAULT_POLICY", "METRICS", "RULE_SETS", "decide", "pin_rules", "still_open"]

RULE_SETS = {rule_set.name: rule_set for rule_set in (SIGN_1,)}
"""Every version that was ever released, oldest first."""


def pin_rules(
    name: str,
    policy: Policy,
    min_languages: int,
    allow_cost: dict[str, Decimal],
    success_margin: Decimal | None,
) -> Rules:
    """A name without a version means the newest. Raises ValueError with the cause."""
    newest = {known.partition("/")[0]: rule_set for known, rule_set in RULE_SETS.items()}
    rule_set = (RULE_SETS | newest).get(name)
    if rule_set is None:
        raise ValueError(f"no rule set is named {name!r}; known: {', '.join([*newest, *RULE_SETS])}")
    if success_margin is not None and rule_set.success_margin is None:
        raise ValueError(f"{rule_set.name} has no `success_margin`; remove it, or use `rules: strict`")
    return Rules(
        rule_set.name,
        policy,
        min_languages,
        dict(sorted(allow_cost.items())),
        rule_set.success_margin if success_margin is None else success_margin,
        dict(rule_set.parameters),
    )


def decide(evidence: Evidence) -> Decision:
    """The same evidence gives the same decision, on any platform and in any later release."""
    design = evidence.design
    tests = _rule_set(design.rules).tests(evidence)
    runs = arrange(design, evidence.runs)
    arms = [baseline_entry(evidence, runs[design.baseline.name], tests)]
    rulings: dict[str, Ruling] = {}
    for arm in in_order(design):
        case = Case(design, arm, runs, tests)
        rulings[arm.name] = rule(case, rulings)
        arms.append(entry(evidence, case, rulings[arm.name]))
    return Decision(
        experiment=design.id,
        rules=design.rules.name,
        decided_on=design.decide_on,
        round=evidence.round,
        primary=design.primary,
        arms=tuple(arms),
        languages=tuple(
            sorted({name for own in runs.values() for run in own.deciding.runs for name in run.languages})
        ),
        heldout_decisions=evidence.prior.heldout_decisions,
        notes=notes(evidence, runs, arms),
    )


def still_open(evidence: Evidence) -> tuple[str, ...]:
    """The arms that need another trial, the baseline included. Empty when all have stopped."""
    design = evidence.design
    done = max((run.trial or 0 for runs in evidence.runs.values() for run in runs), default=0)
    return tuple(arm.name for arm in design.arms) if done < (design.trials or 0) else ()


def _rule_set(rules: Rules) -> RuleSet:
    if rules.name not in RULE_SETS:
        raise Refused(f"the rule set {rules.name} is newer than this labledger; upgrade it")
    return RULE_SETS[rules.name]
