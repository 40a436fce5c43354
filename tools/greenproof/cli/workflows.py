"""`greenproof workflows graph` and `simulate`."""

import argparse

import msgspec

from greenproof.core.finding import Unjudged
from greenproof.core.project import Project
from greenproof.formats.actions.diagram import flowchart
from greenproof.formats.actions.model import Workflow, load_workflows, workflow_named
from greenproof.formats.actions.runs.simulation import Setup, Simulation, simulate
from greenproof.report.terminal import printable


def _assignment(text: str) -> tuple[str, str | bool]:
    path, equals, value = text.partition("=")
    if not equals or not path.startswith(("github.", "vars.", "inputs.", "needs.")):
        raise argparse.ArgumentTypeError("must be PATH=VALUE, with a path in github, vars, inputs or needs")
    is_flag = value in ("true", "false") and path.startswith(("github.event.", "inputs."))
    return path, value == "true" if is_flag and not path.startswith("github.event.inputs.") else value


def configure(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(required=True, dest="command", metavar="COMMAND")
    graph = commands.add_parser("graph", help="draw the jobs as Mermaid")
    simulation = commands.add_parser("simulate", help="show what runs for an event")
    for command in (graph, simulation):
        command.add_argument("workflows", nargs="*", metavar="WORKFLOW", help="a file's name (default: all)")
    add, ref = simulation.add_argument, simulation.add_mutually_exclusive_group().add_argument
    add("--event", default="pull_request", help="default: pull_request")
    add("--type", help="the event's activity type, such as labeled")
    ref("--branch", help="the pushed branch, or a pull request's base (default: the default branch)")
    ref("--tag", help="the pushed tag")
    add("--changed", action="append", default=[], metavar="PATH", help="a changed file, for path filters")
    add("--fail", action="append", default=[], metavar="JOB", help="a job that fails if it starts")
    add("--cancel", action="append", default=[], metavar="JOB", help="a job that is cancelled with its run")
    add("--set", action="append", default=[], type=_assignment, metavar="PATH=VALUE", help="such as vars.X=1")
    add("--format", choices=("text", "json", "mermaid"), default="text")


def _chosen(project: Project, names: list[str]) -> list[Workflow]:
    if names:
        return [workflow_named(project, name) for name in names]
    workflows, problems = load_workflows(project)
    for problem in problems:
        raise Unjudged(problem.cause, problem.place, problem.fix)
    if not workflows:
        raise Unjudged("there is no workflow in .github/workflows")
    return workflows


def _simulations(
    project: Project, workflows: list[Workflow], args: argparse.Namespace
) -> dict[Workflow, Simulation]:
    """Each workflow is told only of the chosen jobs that it has."""
    setup = Setup(args.event, args.branch, args.tag, args.type, args.changed, values=dict(args.set))
    calm = {workflow: simulate(project, workflow, setup) for workflow in workflows}

    def has(simulation: Simulation, name: str) -> bool:
        return any(f" / {job}".endswith(f" / {name}") for job in simulation.jobs)

    strays = [name for name in (*args.fail, *args.cancel) if not any(has(s, name) for s in calm.values())]
    for workflow, simulation in calm.items():
        fail, cancel = (
            [n for n in names if has(simulation, n) or n in strays] for names in (args.fail, args.cancel)
        )
        if fail or cancel:
            calm[workflow] = simulate(
                project, workflow, msgspec.structs.replace(setup, fail=fail, cancel=cancel)
            )
    return calm


def _table(workflow: Workflow, simulation: Simulation) -> list[str]:
    if simulation.why_not:
        return [f"{workflow.file}: {simulation.why_not}"]
    width = max(map(len, simulation.jobs), default=0)
    return [f"{workflow.file}:"] + [
        f"  {name:<{width}}  {' or '.join(job.results)}"
        + (f", by whether {', '.join(job.depends_on[:3])}" if job.depends_on else "")
        for name, job in simulation.jobs.items()
    ]


def _print_charts(charts: dict[Workflow, str]) -> None:
    """One chart is bare Mermaid, and several are Markdown."""
    sections = [
        f"## {printable(workflow.file)}\n\n```mermaid\n{chart}\n```" for workflow, chart in charts.items()
    ]
    print("\n\n".join(sections if sections[1:] else charts.values()))


def run(args: argparse.Namespace) -> int:
    project = Project(static=True)
    workflows = _chosen(project, args.workflows)
    if args.command == "graph":
        _print_charts({workflow: flowchart(workflow.jobs.values()) for workflow in workflows})
        return 0
    simulations = _simulations(project, workflows, args)
    if args.format == "json":
        by_file = {workflow.file: simulation for workflow, simulation in simulations.items()}
        print(msgspec.json.format(msgspec.json.encode({"version": 1, "workflows": by_file})).decode())
    elif args.format == "mermaid":
        started = {w: {job: s[job.id] for job in w.jobs.values()} for w, s in simulations.items() if s.jobs}
        _print_charts({workflow: flowchart(results, results) for workflow, results in started.items()})
    else:
        print("\n".join(printable(line) for pair in simulations.items() for line in _table(*pair)))
    return 0
