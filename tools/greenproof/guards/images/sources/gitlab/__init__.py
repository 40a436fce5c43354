"""Images in GitLab pipelines."""

from greenproof.core.project import Project
from greenproof.formats.containers.yaml_files import is_template, yaml_files
from greenproof.guards.images.found import Found


def pipeline_files(project: Project) -> list[str]:
    top = project.relative(project.top / ".gitlab-ci.yml")
    others = (path for path in yaml_files(project) if path.endswith((".gitlab-ci.yml", ".gitlab-ci.yaml")))
    return [
        path
        for path in dict.fromkeys((top, *others))
        if project.is_file(path) and not is_template(project, path)
    ]


def find(project: Project, found: Found) -> None:
    if paths := pipeline_files(project):
        from greenproof.guards.images.sources.gitlab.jobs import read_pipelines

        read_pipelines(project, found, paths)
