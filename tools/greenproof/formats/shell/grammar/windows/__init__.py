"""PowerShell and cmd scripts as the same tree. The runner exits with the status of the last program."""

from greenproof.formats.shell.grammar import syntax as sh
from greenproof.formats.shell.grammar.windows.cmd import Cmd
from greenproof.formats.shell.grammar.windows.powershell import PowerShell
from greenproof.formats.shell.grammar.windows.reader import in_bash

_START = """LASTEXITCODE=0 ERRORLEVEL=0 TRUE=true FALSE=false SUCCEEDED=true
ERRORACTIONPREFERENCE=stop PSNATIVECOMMANDUSEERRORACTIONPREFERENCE=false"""


def parse(source: str, *, batch: bool) -> sh.Statement:
    body = (Cmd if batch else PowerShell)(source).block("")
    return sh.Block([in_bash(_START), body, in_bash("exit $LASTEXITCODE")])
