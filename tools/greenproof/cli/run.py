"""`greenproof run`."""

import argparse
import hashlib
import os
import re
import shutil
import sys

import msgspec

from greenproof.core import recording
from greenproof.core.arcs import save_arcs
from greenproof.core.evidence import UNFINISHED, Mode, Receipt, run_folder, save_receipt
from greenproof.core.finding import Unjudged
from greenproof.core.git import git_answer
from greenproof.core.globs import path_matches
from greenproof.core.measuring import import_coverage
from greenproof.core.measuring.collector import Collector
from greenproof.core.outcomes import refuse_unrecorded, take_sessions
from greenproof.core.project import Project
from greenproof.core.recording import Stamps, stamps, written
from greenproof.core.run_context import FOLDER_VARIABLE, MODE_VARIABLE, ROOT_VARIABLE
from greenproof.core.tree import TEST_SETTINGS, Tree, input_files, is_python, snapshot, unlisted_digests
from greenproof.formats.layout import source_entries, source_files, watched_folders
from greenproof.report.terminal import printable
from greenproof.sandbox.launch import launch

MAX_SHARDS = 10_000


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]) <= MAX_SHARDS:
        raise argparse.ArgumentTypeError(f"`{text}` is not I/N with 1 <= I <= N <= {MAX_SHARDS}, as in 2/4")
    return int(match[1]), int(match[2])


def configure(parser: argparse.ArgumentParser) -> None:
    add, modes = parser.add_argument, parser.add_mutually_exclusive_group()
    modes.add_argument(
        "--live", action="store_true", help="run only live tests, with network and credentials"
    )
    modes.add_argument("--unguarded", action="store_true", help="measure and record without isolating")
    add("--shard", type=_shard, metavar="I/N", help="label this run as part I of N; `check` needs all N")
    add("--fresh", action="store_true", help="first forget every earlier run, failed ones too")
    add("command", nargs="+", metavar="COMMAND", help="the test command, after --")


def _variables(project: Project, receipt: Receipt) -> dict[str, str]:
    folder = run_folder(project.root, receipt)
    variables = {ROOT_VARIABLE: str(project.root), FOLDER_VARIABLE: str(folder), MODE_VARIABLE: receipt.mode}
    if os.environ.get("PYTHONHASHSEED", "") in ("", "random"):  # as random, but a failure can name it
        variables["PYTHONHASHSEED"] = str(int.from_bytes(os.urandom(4)) or 1)
    return variables


def _watched(project: Project, tree: Tree) -> Stamps:
    metrics = [metric.file for metric in project.settings.hygiene.metric]
    return stamps(project, [*input_files(project, tree.folders), *metrics])


def _note_writes(after: Project, receipt: Receipt, paths: list[str]) -> None:
    metrics = {metric.file for metric in after.settings.hygiene.metric}
    generated = [exemption.path for exemption in after.settings.coverage.exempt]
    for path in paths:
        if path in metrics:
            if after.is_file(path):
                with open(after.root / path, "rb") as file:
                    receipt.metric_files[path] = hashlib.file_digest(file, "sha256").hexdigest()
        elif (is_python(path) and not path_matches(path, generated)) or path in TEST_SETTINGS:
            receipt.rewritten.append(path)
        else:
            receipt.outputs.append(path)


def _execute(project: Project, receipt: Receipt, tree: Tree, command: list[str]) -> None:
    setting, folder = project.settings.coverage.source, run_folder(project.root, receipt)
    collector = Collector(project, source_files(project, setting), folder)
    variables, before = _variables(project, receipt), _watched(project, tree)
    if receipt.mode != "live" and (entries := source_entries(project, setting)):
        variables |= collector.variables(entries)
    ended = launch(project, command, receipt.mode, variables, meanwhile=import_coverage)
    receipt.exit_code, receipt.isolation, receipt.breaches = ended.exit_code, ended.isolation, ended.breaches
    # A pytest that failed may have stopped before it loaded any plugin.
    receipt.sessions = [s for s in take_sessions(folder) if not (s.unrecorded_in and ended.exit_code)]

    after = _listed_again(project)
    source = source_files(after, setting)
    _note_writes(after, receipt, written(before, _watched(after, tree)))
    receipt.tree = msgspec.structs.replace(tree, unlisted=unlisted_digests(after, source))
    if (arcs := collector.collect(source)) is not None:
        save_arcs(project, receipt, arcs)
    for warning in dict.fromkeys(collector.warnings[:3]):
        print(f"greenproof: {printable(warning)}", file=sys.stderr)


def _listed_again(project: Project) -> Project:
    try:
        return Project(project.root)
    except Unjudged:  # the command damaged the settings, which `check` will say
        return project


def run(args: argparse.Namespace) -> int:
    project = Project()
    mode: Mode = "live" if args.live else "unguarded" if args.unguarded else "guarded"
    key = recording.command_key(project, args.command, mode, args.shard)
    replaced = [run for run in recording.clear_other_trees(project, args.fresh) if run.key == key]
    tree = snapshot(project, watched_folders(project))
    receipt = Receipt(
        command=os.path.basename(shutil.which(args.command[0]) or "command"),  # not a stray `KEY=secret`
        mode=mode,
        isolation="none",
        exit_code=UNFINISHED,
        commit=git_answer(project.root, "rev-parse", "--verify", "-q", "HEAD") if project.in_git else None,
        ci_job=recording.ci_job(),
        key=key,
        replaces=recording.lineage(replaced),
        shard=args.shard,
        platform=recording.this_platform(),
        tree=tree,
    )
    save_receipt(project, receipt)  # so that a run that is killed does not leave the last one standing
    try:
        _execute(project, receipt, tree, args.command)
    except Unjudged:
        if receipt.exit_code == UNFINISHED:  # nothing was started
            recording.remove_runs(project, [receipt])
        raise
    save_receipt(project, receipt)
    recording.remove_runs(project, replaced)
    try:
        refuse_unrecorded(receipt.sessions)
    except Unjudged as error:
        print(f"greenproof: {printable(str(error))}; {error.problem.fix}", file=sys.stderr)
        return 2
    return receipt.exit_code
