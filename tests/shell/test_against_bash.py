"""The model gives what real bash, make and jq give."""
# ruff: noqa: E501  (a case a line)

import random
import re
import shutil
import subprocess

import pytest

from greenproof.core.finding import Unjudged
from greenproof.formats.shell import text
from greenproof.formats.shell.grammar.parser import parse
from greenproof.formats.shell.paths import machine
from support.shell import ScriptMaker, damaged, disagreement, follow

pytestmark = pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")

SNIPPETS = r"""
a=x.tar.gz; echo "${a%.*} ${a%%.*} ${a#*.} ${a##*.} ${a/./-} ${a//./-} ${a^^} ${a^} ${#a} ${a:2:3} ${a: -2}"
a=; echo "${a:-d} ${a-d} ${b-d} ${a:+p} ${a+p} ${c:=e} $c ${a/#/x} ${c/%e/y}"
a="1  2"; printf '[%s]' $a "$a" '' "$b" $b x{1,2}y {3..1} $'a\tb' a\ b "\$a \" \q"
set -- "a b" c d; printf '[%s]' "$@" "$*" $* $# "${@:2}" "${10}"; shift 2; echo $1; shift 5 || echo no
a=(x "y z"); a+=(w); a[0]+=1; printf '[%s]' "${a[@]}" ${#a[@]} "${a[1]}" "${a[-1]}" "${!a[@]}" $a
declare -A r=([lint]=ok ["b c"]=bad); r[x]=1; n=lint; echo "${r[$n]} ${r[b c]} ${#r[@]}"
n=a; a=7; echo ${!n} $((a * 2 + 1)) $((a > 3 ? 1 : 0)) $((-7 / 2)) $((-7 % 2)) $((2 ** 3)) $((0x10 | 010))
i=1; : $((i += 2, i++)); let i*=2; echo $i $((++i)) $((0 && i++)) $i $((!i)) $((16#ff)) $(( (1 + 2) << 1 ))
IFS=, read -r a b <<< "1,2,3"; IFS=: ; c=x::y; printf '[%s]' "$a" "$b" $c
read -ra w <<< " a  b "; mapfile -t m < <(printf 'x\ny z\n'); echo "${w[1]} ${m[1]} ${#m[@]}"
while read -r a b; do echo "$b $a"; done <<< $'1 2\n3 4 5'
for ((i = 0; i < 20; i++)); do ((i % 7)) || printf %d $i; done; until ((i < 18)); do i=$((i - 1)); done; echo $i
for a in 1 2; do for b in 1 2; do [ $b = 2 ] && continue 2; [ $a = 2 ] && break 2; echo $a$b; done; done
f() { local a=2; g; echo $a; return 3; }; function g { a=5; }; a=1; f || echo $? $a
case ab in a) echo 1;; a[b-c]|x) echo 2;& y) echo 3;;& *b) echo 4;; *) echo 5;; esac
[[ ab == @(ab|c) && ab != !(ab) && a < b && ! -v zz && ( 1+1 -eq 2 || x ) ]]; echo $?
[[ v1.22 =~ ^v([0-9]+)\.([[:digit:]]+)$ ]] && echo ${BASH_REMATCH[2]}; [[ a.c =~ "a.b" ]] || echo no
[ a = a -a ! b = c ]; echo $?; [ a -eq 1 ]; echo $?; [ ]; echo $?; [ -n ]; echo $?; [ \( a \) -o "" ]; echo $?
echo , | grep "[+--]"; a=; [ $a = b ]; echo $?; [ 3 -ge 3 ]; echo $?; test 2 -le 1; echo $?; [ a; echo $?
shopt -s nocasematch; [[ AB == ab ]]; echo $?; shopt -u nocasematch; [[ AB == ab ]]; echo $?
a=1; (a=2); echo `echo \`echo $a\`` "$(echo "$(echo 'x)')")"; a=2 eval 'echo $a'; echo $a
trap 'echo err $?' ERR; false; false || true; f() { false; true; }; f; trap - ERR; false
(trap 'echo bye $?' EXIT; exit 3); echo $?; (trap 'exit 0' EXIT; false); echo $?; (exec false; echo no); echo $?
(set -u; echo $missing; echo no); echo $?; (: ${missing:?}); echo $?; a=1; unset a; echo "[$a]"
true | false | true; echo ${PIPESTATUS[@]}; (exit 3) & p=$!; wait $p; echo $?; false & wait; echo $?
echo a > f; echo b >> f; echo c | tee -a f > /dev/null; cat f; echo "$(< f)"; echo x >&2; [ -s f ] && wc -l < f
printf '%s=%s\n' a 1 b 2; printf -v v '%d%%' 5; echo -n $v; echo -e 'a\x41\0101\nb'
printf 'b\na\na\n' | sort | uniq | head -n 1; printf '1\n2\n' | tail -1; seq 2 2 6 | xargs; seq 2 | sort -r
echo 'a,b C' | tr , '\n' | tr '[:upper:]' '[:lower:]' | tr -d ' ' | tr a-b x-y; echo 'a  b' | tr -s ' ' | cut -d' ' -f2
echo 'ok failure' | grep -qw fail; echo $?; printf 'a\nb\n' | grep -cv a; echo ab | grep -o 'a\|x'; echo a+ | grep -x a+
echo AB | grep -iE -e 'x|ab'; echo a.b | grep -F a.b; echo abab | sed 's/a\(b\)/\1/g'; basename a/b.c .c; dirname a/b
export A=1; B=2; bash -c 'echo "$A ${B:-} $0 $1"' n m; echo 'echo $1' > s.sh; sh s.sh q; . ./s.sh r; echo 'echo i' | bash
set -- -vx -o f -ob -q z; while getopts vxo: n 2>/dev/null; do echo $n ${OPTARG:-}; done; shift $((OPTIND - 1)); echo $@
(trap 'true; exit' EXIT; exit 3); echo $?; touch t; [ -f t ] && echo made; A=1 env -u A sh -c 'echo "[${A-}]"'
f() { echo f; }; command true; unset -f f; set -a; Z=1; bash -c 'echo $Z'; getopts a: o; echo $?
""".strip().split("\n")
SNIPPETS += [
    "a=1; cat <<EOF | tr a b\na $a \\$a 'q' \"r\"\nEOF\ncat <<-'E'\n\t$a\n\tE\necho a \\\n  b # c\n",
    'x=$(cat <<EOF\n)\nEOF\n)\necho "$x"\nif false\nthen :\nelif true\nthen echo b\nfi\n',
]
JQ = [
    """echo '{"a":{"r":"x"},"b":{"r":null}}' | jq -r 'to_entries[] | "\\(.key) \\(.value.r)"'""",
    """jq -e '.[]' <<< '[1,false]'; echo $?; jq -e empty <<< 1; echo $?; jq . <<< '{]' || echo bad""",
    """jq -c --arg a 1 --argjson b '[2]' -n '{$a, b: $b}'; N='[3]' jq -n 'env.N | fromjson'""",
    """jq 'error("x")' <<< 1; echo $?; jq '"no" | halt_error(3)' <<< 1; echo $?; jq -cs . <<< '1 2'""",
    """jq -R 'split(",") | length' <<< a,b; echo '{"b":1,"a":2}' > n.json; jq -S . n.json""",
]


def printed(folder, script):
    wrapped = f"{{ echo 'out<<END'\n{script}\necho; echo END; }} >> $GITHUB_OUTPUT"
    (end,) = follow(folder, wrapped, shell="bash {0}").exits
    return end.outputs["out"]


@pytest.mark.parametrize("script", SNIPPETS + JQ * bool(shutil.which("jq")))
def test_prints_what_bash_prints(script, tmp_path):
    modelled = printed(tmp_path, script)
    real = subprocess.run(
        ["bash", "-O", "extglob", "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert modelled == real.stdout


def test_random_scripts_end_as_in_bash(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "_COMPARED", re.compile("(?!)()()"))  # the real programs fail with 1 only
    assert [found for seed in range(80) if (found := disagreement(tmp_path, seed))] == []


def test_damaged_makefiles_and_windows_scripts_never_crash(tmp_path):
    chance = random.Random(1)
    powershell = (
        '$a = (one "$(two)")\ntry { if (-not $? -and $a -eq 1) { throw "x" } } catch { 1 | % { three } }'
    )
    batch = 'set "A=1"\nif not %A%==0 (\ncall one || exit /b %errorlevel%\n) else echo a > f'
    for makefile, arguments in MAKEFILES.items():
        assert follow(tmp_path, f"make {arguments}", {"Makefile": damaged(chance, makefile)}).exits
        assert follow(tmp_path, damaged(chance, powershell), shell="pwsh").exits
        assert follow(tmp_path, damaged(chance, batch), shell="cmd").exits


@pytest.mark.parametrize(
    ("script", "makefile"),
    [
        ("a=xxxxxxxxxx\n" + "a=${a//x/$a}\n" * 6, ""),
        ('a=$(seq 999); printf "$a%s" $a', ""),
        ("make", "a := xxxxxxxx\n" + "a := $(subst x,$(a),$(a))\n" * 8),
        ("make", "include Makefile"),
    ],
)
def test_text_that_keeps_growing_is_refused(tmp_path, script, makefile, monkeypatch):
    monkeypatch.setattr(text, "MAX_TEXT", 10_000)
    assert "too long to follow" in follow(tmp_path, script, {"Makefile": makefile}).problem.cause


def test_damaged_scripts_never_crash(tmp_path):
    chance, refused = random.Random(1), 0
    for index in range(150):
        outcome = follow(tmp_path, damaged(chance, chance.choice([*SNIPPETS, ScriptMaker(index).script()])))
        refused += bool(outcome.problem)
        assert not outcome.problem or outcome.problem.place.line
    assert 30 < refused < 140


@pytest.mark.parametrize(
    "script",
    [
        "if a; then b",
        "a |",
        "echo 'a",
        'echo "a',
        "echo `a",
        "echo $(a",
        "a; )",
        "case a in b c",
        "[[ a",
        "a >",
    ],
)
def test_refuses_what_bash_refuses(script):
    assert subprocess.run(["bash", "-nc", script], capture_output=True).stderr
    with pytest.raises(Unjudged, match="cannot read the shell script"):
        parse(script)


MAKEFILES = {
    "A = $(B) a\nB := b\nB += c\nC ?= d\nall: one two\none:\n\tsay $(A) ${C} $@\ntwo: one\n\t@say $< '$$x'\n": "",
    "A = 1\noverride B = 2\nall:\n\tsay $(A) $(B) $(origin A) $(MAKECMDGOALS)\n": "A=3 B=4 all",
    "ifeq ($(A),1)\nB = x\nelse ifdef CI\nB = y\nelse\nB = z\nendif\nall:\nifneq '$(B)' 'y'\n\tsay no\nendif\n\tsay $(B)\n": "",
    "define run\nsay $(1)\n@say $(2) b\nendef\nall:\n\t$(call run,a,c)\n\t$(foreach n,1 2,say $(n);)\n": "",
    "F = a.c b.h\nall:\n\tsay $(F:.c=.o) $(patsubst %.h,x%,$(F)) $(filter-out %.c,$(F)) $(subst .,-,$(F)) $(words $(F))\n": "",
    "all:\n\tsay $(if $(X),a,b) $(or $(X),c) $(and d,e) $(addprefix p,1 2) $(notdir a/b) $(wildcard Makefile no)\n": "",
    "all: t-a t-b x.s\nt-%:\n\tsay $*\nx.s: %.s: ; say $* static\n": "",
    "all: A = 1\nall: one\n\tsay $(A)\none:\n\tsay $(A) \\\n\t  more # kept\n": "",
    "all::\n\tsay 1\nall::\n\tsay 2\n.DEFAULT_GOAL := all\n": "-s -j 1",
    "export A = 1\nall:\n\t$(MAKE) other C=3\nother:\n\tsay $$A $(B) $(C)\nB = 0\n": "-k B=2",
    "define rule\n$(1):\n\tsay $$@\nendef\n$(foreach n,a b,$(eval $(call rule,$(n))))\n-include no.mk\n": "b a",
    ".ONESHELL:\nall:\n\ta=1\n\t@say $$a\n": "--file=Makefile",
    "all: a | b\n\tsay $^ $(@D) $(wildcard Make*)\na b:\n\tsay $@\n": "",
    "override A = 1\nA = 2\nB = 1\nundefine B\nt-%: C = 3\nall: t-a\nt-a:\n\tsay $(A) $(B) $(C) $(CI)\nCI = no\n": "-e",
    "%.x: %.missing\n\tsay no\n%.x:\n\tsay $*\n.DEFAULT:\n\tsay default $@\n": "a.x other",
    "all:\n\tsay old\nall:\n\tsay new\nMakefile:\n\tsay never\n": "all Makefile",
}


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
@pytest.mark.parametrize(("makefile", "arguments"), MAKEFILES.items())
def test_runs_what_make_runs(makefile, arguments, tmp_path):
    commands = follow(tmp_path, f"make {arguments}", {"Makefile": makefile}).commands
    (tmp_path / "say").write_text('#!/bin/sh\necho say "$@" >> said\n')
    (tmp_path / "say").chmod(0o755)
    env = {"PATH": f"{tmp_path}:/usr/bin:/bin", "CI": "true"}
    subprocess.run(["make", *arguments.split()], cwd=tmp_path, env=env, check=True, capture_output=True)
    assert [str(each) for each in commands if each.program == "say"] == (
        tmp_path / "said"
    ).read_text().splitlines()
