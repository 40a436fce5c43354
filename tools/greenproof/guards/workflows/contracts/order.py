"""Whether one step is over before another starts."""

from greenproof.core.settings.contracts import StepSelector
from greenproof.formats.actions.model import Step, listed
from greenproof.formats.steps import StepRun
from greenproof.guards.workflows.contracts.selection import commands_of


def _is_awaited(step: Step, others: list[Step]) -> bool:
    if (step.node.text_at("background") or "").lower() != "true":
        return True
    waited = (node.text for other in others for node in listed(other.node.get("wait")))
    return any(other.node.get("wait-all") for other in others) or step.id in waited


def comes_first(steps: list[StepRun], first: StepRun, second: StepRun, *selectors: StepSelector) -> bool:
    """Within one step, the selectors' `runs` say which commands are meant."""
    if first.job is not second.job:
        return first.job in second.job.ancestors()
    if first.callers != second.callers:  # the same job, as another call starts it
        return True
    start, end = steps.index(first), steps.index(second)
    if first is not second:
        side_by_side = first.step.group is not None and first.step.group is second.step.group
        return (
            start < end
            and not side_by_side
            and _is_awaited(first.step, [run.step for run in steps[start:end]])
        )
    commands = commands_of(steps, start)
    sites = [(command.callers, command.place) for command in commands]  # matrix legs repeat them
    earlier, later = (
        [
            sites.index((each.callers, each.place))
            for each in commands
            if selector.runs and each.matches(selector.runs)
        ]
        for selector in selectors
    )
    return bool(earlier and later) and max(earlier) < min(later)
