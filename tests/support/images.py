"""Made-up digests, and a project's images as `images list` and `check` report them."""

import os
import shutil
from pathlib import Path

A, B, C = (f"sha256:{digits * 32}" for digits in ("a1", "b2", "c3"))
PG, REDIS = f"postgres:17@{A}", f"redis:7@{A}"
TOOLS = Path(__file__).parents[2] / ".tools" / "bin"


def compose(**images):
    return "services:\n" + "".join(f"  {name}:\n    image: {image}\n" for name, image in images.items())


def workflow(job, top=""):
    """`job` is the body of the job `test`, in flow style."""
    return {".github/workflows/ci.yml": f"on: push\n{top}\njobs:\n  test: {{runs-on: x, {job}}}\n"}


def listed(repo, **options):
    """The references that are pulled, sorted. One that cannot be worked out reads `?`."""
    result = repo.cli("images", "list", "--format", "json", **options)
    assert result.code == 0, result.output
    rows = [row for image in result.json["images"] for row in image["uses"] if row["state"] != "built"]
    return sorted("?" if row["state"] == "unresolvable" else row["reference"] for row in rows)


def found(repo, *args, **options):
    """Each finding as `rule path:line`."""
    result = repo.check("images", *args, **options)
    assert result.code != 2, result.output
    return [f"{f['rule'].removeprefix('images/')} {f['path']}:{f['line']}" for f in result.findings]


def unjudged(repo):
    result = repo.cli("check", "images")
    assert result.code == 2, result.output
    return result.output


def real_program(name):
    path = shutil.which(name, path=f"{TOOLS}{os.pathsep}{os.environ['PATH']}")
    if not path:
        import pytest  # here, as the benchmark uses this module too

        pytest.skip(f"{name} is missing: run .ci/install-image-tools")
    return path
