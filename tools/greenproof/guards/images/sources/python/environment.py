"""What CI gives to an environment variable, and so puts in the place of a default in Python."""

from collections.abc import Iterator

from greenproof.core.project import Project, once
from greenproof.formats.traced import Traced, scalar
from greenproof.guards.images.sources.gitlab import pipeline_files


def _in_workflows(project: Project, name: str) -> Iterator[Traced]:
    from greenproof.formats.steps import all_steps
    from greenproof.guards.images.sources.actions import is_for_another_project, possible_texts
    from greenproof.guards.images.sources.commands import traced_word

    for run in (run for run in all_steps(project) if not is_for_another_project(project, run.job)):
        holders = (run.step.node, run.job.node, run.workflow.node)
        declared = next(filter(None, (holder.get("env", name) for holder in holders)), None)
        texts = possible_texts(project, scalar(project, declared), run.job, run.step)
        words = [command.env[name] for command in run.commands if command.is_test and name in command.env]
        by_script = (word for word in words if word.known and word.text not in (t.text for t in texts))
        yield from [*texts, *(traced_word(project, word) for word in by_script)]


@once
def set_in_ci(project: Project, name: str) -> list[Traced]:
    """Only what the repository spells out."""
    texts = list(_in_workflows(project, name))
    if paths := pipeline_files(project):
        from greenproof.guards.images.sources.gitlab.jobs import variable_values

        texts += variable_values(project, paths, name)
    return [text for text in dict.fromkeys(texts) if text.text and not text.gaps]
