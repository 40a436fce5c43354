"""Small workflows from Python values, for tables of cases."""

import yaml

CI = ".github/workflows/ci.yml"
REQUIRED = '[[workflows.required]]\ncheck = "ci"\nruns = ["pytest"]\n'
DENY = "contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled')"


def keyed(options):
    """`when` is `if`, `given` is `with`, and `may_fail` is `continue-on-error`."""
    names = {"when": "if", "given": "with", "may_fail": "continue-on-error"}
    return {names.get(key, key.replace("_", "-")): value for key, value in options.items()}


def step(run=None, **options):
    return keyed(options) | ({"run": run} if run else {})


def job(*steps, matrix=None, **options):
    body = {
        "runs-on": "ubuntu-latest",
        "steps": [step(s) if isinstance(s, str) else s for s in steps or ["pytest"]],
    }
    return (
        ({} if "uses" in options else body)
        | keyed(options)
        | ({"strategy": {"matrix": matrix}} if matrix else {})
    )


def workflow(on="pull_request", top=None, **jobs):
    return yaml.dump(
        {"on": on, **(top or {}), "jobs": jobs}, Dumper=yaml.CSafeDumper, sort_keys=False, width=500
    )


def alls_green(**inputs):
    return step(uses="re-actors/alls-green@v1", given={"jobs": "${{ toJSON(needs) }}"} | keyed(inputs))


def gate(*steps, needs="test", when="always()", **options):
    return job(*steps or [alls_green()], needs=needs, when=when, **options)


def lenient(needs="test", **options):
    """Accepts a skipped job."""
    return gate(step("exit 1", when=DENY), needs=needs, **options)


def on_needs(script):
    return step(script, env={"NEEDS": "${{ toJSON(needs) }}"})


def detector():
    return job(step(uses="dorny/paths-filter@v3", id="f"), outputs={"code": "${{ steps.f.outputs.code }}"})


def judged(repo, files, settings=None):
    """`pass`, `unjudged`, or the rules that fired, with `?` after a warning. Then all that was said."""
    files = {CI: files} if isinstance(files, str) else files
    files = {
        name if "/" in name or "." not in name else f".github/workflows/{name}": text
        for name, text in files.items()
    }
    result = repo.write(files | ({"greenproof.toml": settings} if settings else {})).check("workflows")
    rules = {f["rule"].split("/")[1] + "?" * (f["severity"] == "warning") for f in result.findings}
    problems = result.area("workflows").get("problems", [])
    said = [f"{f['path']}:{f['line']}: {f['message']} {f['fix']}" for f in result.findings]
    said += [f"{p.get('path')}:{p.get('line')}: {p['cause']} {p['fix']}" for p in problems]
    return " ".join(sorted(rules) + ["unjudged"] * bool(problems)) or "pass", "\n".join(said)
