"""The settings, typed. They live below the guards because several areas read each other's."""

from datetime import date
from typing import Annotated, Literal

from msgspec import field

from greenproof.core.settings.cassettes import CassetteSettings
from greenproof.core.settings.coverage import CoverageSettings
from greenproof.core.settings.declare import Reason, Safe, Table, setting
from greenproof.core.settings.hygiene import HygieneSettings
from greenproof.core.settings.images import ImageSettings
from greenproof.core.settings.offline import OfflineSettings
from greenproof.core.settings.policy import PolicySettings
from greenproof.core.settings.quarantine import QuarantineSettings
from greenproof.core.settings.workflows import WorkflowSettings

AREA = setting(Safe.NESTED, "The settings of one area.")


class Waiver(Table):
    rule: Annotated[str, setting(Safe.SAME, "The rule's id.")]
    reason: Reason
    owner: Annotated[str, setting(Safe.FREE, "Who answers for it.", pattern=r"\S")]
    path: Annotated[str | None, setting(Safe.NARROWER, "The files that it covers. Default: all.")] = None
    expires: Annotated[date | None, setting(Safe.LOWER, "The last day on which it holds, in UTC.")] = None


class Settings(Table):
    coverage: Annotated[CoverageSettings, AREA] = field(default_factory=CoverageSettings)
    images: Annotated[ImageSettings, AREA] = field(default_factory=ImageSettings)
    offline: Annotated[OfflineSettings, AREA] = field(default_factory=OfflineSettings)
    quarantine: Annotated[QuarantineSettings, AREA] = field(default_factory=QuarantineSettings)
    workflows: Annotated[WorkflowSettings, AREA] = field(default_factory=WorkflowSettings)
    cassettes: Annotated[CassetteSettings, AREA] = field(default_factory=CassetteSettings)
    hygiene: Annotated[HygieneSettings, AREA] = field(default_factory=HygieneSettings)
    policy: Annotated[PolicySettings, AREA] = field(default_factory=PolicySettings)
    rules: Annotated[
        dict[str, Literal["error", "warning", "off"]], setting(Safe.COMPUTED, "Severities by rule id.")
    ] = {}
    waiver: Annotated[list[Waiver], setting(Safe.FEWER, "Findings that are accepted, with a reason.")] = []
