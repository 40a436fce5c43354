"""What starts a run: an event, its activity type and its ref, as the `github` and `inputs` contexts."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from greenproof.core.finding import Problem
from greenproof.core.project import Project
from greenproof.formats.actions.filters import lets_through, patterns_of
from greenproof.formats.actions.footprint import main_branch, repository_name
from greenproof.formats.actions.model import Workflow
from greenproof.formats.actions.symbolic.evaluate import Scope
from greenproof.formats.actions.symbolic.logic import Logic
from greenproof.formats.actions.symbolic.solver import Scenario
from greenproof.formats.actions.symbolic.values import Partial, Unknown, value_in
from greenproof.formats.shell.tree import WORKSPACE
from greenproof.formats.yaml_tree import Node

PULL_REQUEST_EVENTS = ("pull_request", "pull_request_target")
_ON_A_PULL_REQUEST = (*PULL_REQUEST_EVENTS, "pull_request_review", "pull_request_review_comment")
_ON_A_BRANCH = (*_ON_A_PULL_REQUEST, "merge_group", "workflow_run")
_ON_ANY_REF = ("push", "create", "workflow_dispatch", "deployment", "deployment_status", "workflow_call")
_STRANGER = "someone/else"  # the name, owner and id of a fork
_USUAL_TYPES = dict.fromkeys(PULL_REQUEST_EVENTS, ("opened", "synchronize", "reopened"))
# Parts of the payload that only some events have.
_PAYLOADS = {
    "pull_request": _ON_A_PULL_REQUEST,
    "number": PULL_REQUEST_EVENTS,
    "head_commit": ("push",),
    **dict.fromkeys(("commits", "created", "deleted", "forced", "pusher"), ("push",)),
    "act": (),  # set only by nektos/act
    "comment": ("issue_comment", "pull_request_review_comment", "commit_comment", "discussion_comment"),
    "review": ("pull_request_review",),
    "client_payload": ("repository_dispatch",),
    "inputs": ("workflow_dispatch",),
    "issue": ("issues", "issue_comment"),
    **{name: (name,) for name in ("merge_group", "release", "schedule", "workflow_run")},
}


class Ref(NamedTuple):
    """The ref that an event is about: what was pushed, a pull request's base, or an upstream run's head."""

    kind: str  # `branch` or `tag`
    name: str

    @property
    def full(self) -> str:
        return f"refs/{'heads' if self.kind == 'branch' else 'tags'}/{self.name}"


def activity_types(workflow: Workflow, event: str) -> list[str]:
    types = patterns_of(workflow.events[event], "types") if event in workflow.events else []
    return sorted(types, key=lambda name: name != "opened") or list(_USUAL_TYPES.get(event, ()))


def refs_for(project: Project, workflow: Workflow, event: str, names: Iterable[str]) -> list[Ref]:
    """Those of the named branches and tags for which the event can start the workflow."""
    if event in ("release", "registry_package"):
        return [Ref("tag", name) for name in names]
    if event not in (*_ON_A_BRANCH, *_ON_ANY_REF):
        return [Ref("branch", main_branch(project))]
    kinds = {"branch": "branches"} | ({"tag": "tags"} if event in _ON_ANY_REF else {})
    trigger, names = workflow.events.get(event), list(names)
    refs = (Ref(kind, name) for kind in kinds for name in names)
    return [ref for ref in refs if trigger is None or lets_through(trigger, kinds[ref.kind], ref.name)]


class Event:
    """An event on any of some refs, with any of some activity types."""

    def __init__(
        self,
        project: Project,
        workflow: Workflow,
        name: str,
        refs: list[Ref],
        types: list[str] | None = None,
        known: Mapping[str, Any] = {},
    ) -> None:
        self.project, self.workflow, self.name = project, workflow, name
        self.logic = logic = Logic()
        self.types = types or activity_types(workflow, name)
        self.action = logic.pick(self.types) if self.types else Unknown("github.event.action")
        self.ref, self._has_one_ref = logic.pick(refs), len(refs) == 1
        inputs = self._inputs(workflow.events.get(name) or workflow.events.get("workflow_call"))
        contexts = {"github": self._github(inputs), "inputs": inputs, "vars": Partial("vars")}
        for path, value in {**project.settings.workflows.known, **known}.items():
            _state(contexts, path.split("."), value)
        self.scope = Scope(logic, contexts)

    def words(self, scenario: Scenario) -> str:
        action, ref = value_in(scenario, self.action), value_in(scenario, self.ref)
        words = f"on {self.name}" + (f" ({action})" if self.types and action != "opened" else "")
        if self._has_one_ref and self.name != "push" and ref == Ref("branch", main_branch(self.project)):
            return words
        return f"{words} {'to' if self.name in PULL_REQUEST_EVENTS else 'of'} the {ref.kind} `{ref.name}`"

    def _inputs(self, trigger: Node | None) -> dict[str, Any]:
        def value(name: str, declared: Node) -> Any:
            if declared.text_at("type") == "boolean":
                return self.logic.flag(f"inputs.{name}")
            return Unknown(f"inputs.{name}")

        declared = trigger and trigger.get("inputs")
        return {name: value(name, node) for name, node in (declared.entries if declared else {}).items()}

    def _own(self, key: str, value: str = "") -> Any:
        """A property of this repository, which is the same in every run."""
        unknown = Unknown(f"github.{key}", never=("", _STRANGER))
        fix = f'state it under `[workflows]`: known = {{ "{unknown.name}" = "..." }}'
        unknown.doubt = Problem(f"the answer depends on `{unknown.name}`, which is not known", None, fix)
        return self.project.settings.workflows.known.get(unknown.name) or value or unknown

    def _checked_out(self, merged: Any) -> Any:
        """`github.ref`."""
        if self.name in ("pull_request_target", "workflow_run"):
            return f"refs/heads/{main_branch(self.project)}"
        if self.name == "merge_group":
            return self.logic.apply(lambda ref: f"refs/heads/gh-readonly-queue/{ref.name}/pr-1", self.ref)
        full = self.logic.apply(lambda ref: ref.full, self.ref)
        if self.name not in _ON_A_PULL_REQUEST:
            return full
        return self.logic.either(self.logic.where(merged, bool), full, "refs/pull/1/merge")

    def _pull_request(self, repository: Partial, merged: Any) -> Partial:
        logic, path = self.logic, "github.event.pull_request"
        fork = logic.maybe("the pull request comes from a fork", "the pull request is not from a fork")
        foreign = Partial(f"{path}.head.repo", {"full_name": _STRANGER, "fork": True})
        foreign |= {"owner": Partial(f"{path}.head.repo.owner", {"login": _STRANGER}), "id": _STRANGER}
        head = {
            "repo": logic.either(fork, foreign, repository),
            "ref": Unknown("github.head_ref", never=("",)),
        }
        base = {"repo": repository, "ref": self.logic.apply(lambda ref: ref.name, self.ref)}
        known = {
            "head": Partial(f"{path}.head", head),
            "base": Partial(f"{path}.base", base),
            "draft": logic.boolean(
                logic.all(
                    logic.where(self.action, lambda action: action != "ready_for_review"),
                    logic.maybe("the pull request is a draft", "the pull request is not a draft"),
                )
            ),
            "merged": merged,
            "state": self.logic.apply(lambda action: "closed" if action == "closed" else "open", self.action),
        }
        return Partial(path, known)

    def _github(self, inputs: dict[str, Any]) -> Partial:
        logic, whole = self.logic, repository_name(self.project)
        name, number = self._own("repository", whole), self._own("repository_id")
        owner = self._own("repository_owner", whole.partition("/")[0])
        closed = logic.where(self.action, lambda action: action == "closed")
        merged = logic.boolean(logic.all(closed, logic.maybe("the pull request was merged")))
        ref = self._checked_out(merged)
        repository = Partial("github.event.repository", {"full_name": name, "fork": False, "id": number})
        repository["default_branch"] = main_branch(self.project)
        repository["owner"] = Partial("github.event.repository.owner", {"login": owner})
        payload = Partial("github.event", {"action": self.action, "repository": repository})
        for key, events in _PAYLOADS.items():
            if self.name not in events:
                payload[key] = None
            elif key in ("head_commit", "merge_group", "release", "workflow_run"):
                payload[key] = Partial(f"github.event.{key}")
        github = Partial("github", {"event_name": self.name, "event": payload, "ref": ref})
        github |= {"repository": name, "repository_owner": owner, "repository_id": number}
        github |= {"base_ref": "", "head_ref": "", "workspace": WORKSPACE, "server_url": "https://github.com"}
        github["ref_name"] = self.logic.apply(lambda full: full.split("/", 2)[2], ref)
        github["ref_type"] = self.logic.apply(
            lambda full: "tag" if full.startswith("refs/tags/") else "branch", ref
        )
        github["workflow"] = self.workflow.node.text_at("name") or f".github/workflows/{self.workflow.file}"
        if self.name in _ON_A_PULL_REQUEST:
            pull = payload["pull_request"] = self._pull_request(repository, merged)
            if self.name in PULL_REQUEST_EVENTS:
                github |= {"base_ref": pull["base"]["ref"], "head_ref": pull["head"]["ref"]}
        self._add_details(payload, ref, inputs)
        return github

    def _add_details(self, payload: Partial, ref: Any, inputs: dict[str, Any]) -> None:
        name = self.logic.apply(lambda ref: ref.name, self.ref)
        if self.name in ("push", "workflow_dispatch"):
            payload["ref"] = ref
        if self.name == "push":
            payload["action"] = None
        elif self.name in PULL_REQUEST_EVENTS:
            for key, types in (("label", ("labeled", "unlabeled")), ("changes", ("edited",))):
                present = self.logic.where(self.action, types.__contains__)
                payload[key] = self.logic.either(present, Partial(f"github.event.{key}"), None)
        elif self.name == "workflow_dispatch":
            payload["inputs"] = {key: Scope(self.logic, {}).as_text(value) for key, value in inputs.items()}
        elif self.name == "merge_group":
            payload["merge_group"]["base_ref"] = self.logic.apply(lambda ref: ref.full, self.ref)
        elif self.name == "workflow_run":
            payload["workflow_run"]["head_branch"] = name
        elif self.name == "release":
            payload["release"]["tag_name"] = name


def _state(contexts: dict[str, Any], keys: list[str], value: Any) -> None:
    holder = contexts
    for depth, key in enumerate(keys[:-1], 1):
        if holder.get(key, True) is None:
            return  # this event has no such payload
        if not isinstance(holder.get(key), dict):
            holder[key] = Partial(".".join(keys[:depth]))
        holder = holder[key]
    holder[keys[-1]] = value
