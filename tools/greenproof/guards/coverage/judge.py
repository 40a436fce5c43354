"""The coverage area's verdict."""

from collections.abc import Iterator

from greenproof.core.finding import Finding, Judgement, Unjudged, counted
from greenproof.core.globs import path_matches
from greenproof.core.project import Project
from greenproof.formats.layout import Layout, layout, source_entries
from greenproof.formats.pytest_config import test_modules

NEEDS_A_RUN = "needs a test run"


def _checked_layout(project: Project) -> Layout:
    setting = project.settings.coverage.source
    for index, entry in enumerate(setting or ()):
        if not (project.root / entry).exists():
            fix = "name a folder or a file, relative to the settings"
            raise Unjudged(
                f"the source `{entry}` does not exist",
                project.setting_place("coverage", "source", index),
                fix,
            )
    found = layout(project, setting)
    if setting is not None and not found.source:
        cause = "`source` holds no Python file" + (" but tests" if found.tests else "")
        raise Unjudged(cause, project.setting_place("coverage", "source"), "name the product's folders")
    return found


def _unused_paths(project: Project, source: list[str]) -> Iterator[Finding]:
    settings = project.settings.coverage
    exempt = [exemption.path for exemption in settings.exempt]
    remaining = [path for path in source if not path_matches(path, exempt)]
    for key, patterns, files in (
        ("exempt", exempt, source),
        ("floor", [f.path for f in settings.floor], remaining),
    ):
        for index, pattern in enumerate(patterns):
            if not any(path_matches(path, pattern) for path in files):
                what = "the exemption" if key == "exempt" else "the floor for"
                place = project.setting_place("coverage", key, index, "path")
                message = f"{what} `{pattern}` matches no file that is counted"
                yield Finding("coverage/unused-path", message, place, "correct the path, or remove it")


def _judge_static(project: Project) -> Judgement:
    settings = project.settings.coverage
    if not (paths := len(settings.exempt) + len(settings.floor)):
        return Judgement(NEEDS_A_RUN, applicable=False)
    findings = list(_unused_paths(project, _checked_layout(project).source))
    notes = [f"exempt: {exemption.path}: {exemption.reason}" for exemption in settings.exempt]
    return Judgement(
        f"{counted(paths, 'path')} in the settings; the rest {NEEDS_A_RUN}", findings, notes=notes
    )


def judge(project: Project) -> Judgement:
    if project.static:
        return _judge_static(project)
    found = _checked_layout(project)
    judgement = Judgement(findings=list(_unused_paths(project, found.source)))
    if not found.source:
        if test_modules(project):
            raise Unjudged("there are tests, but no source was found", fix="set `source` under [coverage]")
        if not judgement.findings:
            return Judgement("no Python source", applicable=False)
        return judgement
    from greenproof.guards.coverage.verdict import judge_measured

    judgement.facts["source"] = source_entries(project, project.settings.coverage.source)
    try:
        judge_measured(project, judgement)
    except Unjudged as error:
        judgement.problems.append(error.problem)
    return judgement
