"""The `[offline]` table."""

from typing import Annotated, Literal

from greenproof.core.settings.declare import Safe, Table, setting


class OfflineSettings(Table):
    allow_hosts: Annotated[list[str], setting(Safe.FEWER, "Destinations that tests may reach.")] = []
    keep_env: Annotated[list[str], setting(Safe.FEWER, "Variables that tests may see.")] = []
    keep_home: Annotated[list[str], setting(Safe.FEWER, "Paths under HOME that tests may see.")] = []
    allow_writes: Annotated[list[str], setting(Safe.FEWER, "Paths in the tree that tests may change.")] = []
    jobs: Annotated[
        list[str] | None,
        setting(Safe.COMPUTED, "CI jobs that may reach no secret. Default: those with a guarded run."),
    ] = None
    allow_secrets: Annotated[
        list[str], setting(Safe.FEWER, "Secrets that an offline job may use in steps that run no tests.")
    ] = []
    accept_isolation: Annotated[
        list[Literal["python"]], setting(Safe.FEWER, "Levels below the kernel layer that CI may get.")
    ] = []
