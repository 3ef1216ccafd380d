"""A verdict in one sentence."""

from projections.decision import ArmDecision, Decision
from projections.rules import words
from projections.rules.metrics import BY_NAME

_ORDER = ("accept", "workload-specific", "prefer-simpler", "inconclusive", "reject", "baseline")


def ranked(decision: Decision) -> list[ArmDecision]:
    """The arms that were tested, the best verdict first. Among equals, candidates lead."""
    return sorted(decision.arms[1:], key=lambda arm: (_ORDER.index(arm.verdict), arm.role != "candidate"))


def headline(arm: ArmDecision) -> str:
    """What follows the arm's name. It gives a change as a fact only where the rules found one."""
    change = _change(arm)
    outcome = arm.paired.outcome if arm.paired else None
    match arm.verdict:
        case "accept":
            return f"is accepted: {change}." if change else "is accepted."
        case "workload-specific":
            return f"is accepted for {words.listed(arm.scope)} only."
        case "prefer-simpler":
            return "is not needed: a simpler change does as well."
        case "reject" if change and outcome == "improved":
            return f"is rejected, although {change}."
        case "reject" if change and outcome == "regressed":
            return f"is rejected: {change}."
        case "reject":
            return "is rejected."
    state = f"is still open after {words.count(arm.trials or 0, 'trial')}" if arm.open else "is inconclusive"
    if change and outcome == "improved":
        return f"{state}, although {change}."
    return f"{state}: no gain in {BY_NAME[arm.primary.metric].label} is shown{' yet' if arm.open else ''}."


def _change(arm: ArmDecision) -> str | None:
    if arm.paired is None or arm.paired.effect is None:
        return None
    metric = BY_NAME[arm.paired.basis or arm.paired.metric]
    plural = metric.label.partition(" per ")[0].endswith(("tokens", "calls", "seconds"))
    return f"{metric.label} {'are' if plural else 'is'} {words.change(metric, arm.paired.effect)}"
