"""Images in GitLab pipelines."""

import re

from greenproof.core.finding import Place
from greenproof.core.project import Project
from greenproof.formats.containers.yaml_files import is_template, yaml_files
from greenproof.guards.images.found import Found, Use

# What the pipeline pushed for this very commit.
_OWN_IMAGE = re.compile(r"\$\{?CI_(?:REGISTRY_IMAGE|REGISTRY\b).*:.*\$\{?CI_(?:COMMIT|PIPELINE)_")


def find(project: Project, found: Found) -> None:
    top = project.relative(project.top / ".gitlab-ci.yml")
    others = (p for p in yaml_files(project) if p.endswith((".gitlab-ci.yml", ".gitlab-ci.yaml")))
    for path in filter(project.is_file, dict.fromkeys((top, *others))):
        if path in found.files or is_template(project, path):
            continue
        from greenproof.formats.containers.gitlab import Pipeline

        with found.reading():
            pipeline = Pipeline(project, path)
            found.files.update(pipeline.inputs)
            for each in pipeline.images():
                names = (each.alias, f"{each.job}.{each.alias}") if each.alias else (each.job,)
                site = Place(each.node.path, each.node.line, each.node.column)
                use = Use(each.image, site, f"job `{each.job}`", names, always_pulled=True)
                (found.own if _OWN_IMAGE.match(each.image.text) else found.uses).append(use)
