import pytest

from greenproof.core.finding import Unjudged
from greenproof.core.settings.load import parse_settings

BASELINE = """{"version": 1, "findings": [
{"rule": "a", "path": "a", "fingerprint": "a"},
{"rule": RULE, "path": "b", "fingerprint": "b"}]}"""
WAIVER = '[[waiver]]\nrule = "images/unpinned"\nreason = "r"\nowner = "o"\n'


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        ('[coverage]\nsource = ["a"]\nlines = 3', 3, "did you mean `line`"),
        ("coverag = 1", 1, "did you mean `coverage`"),
        ('[coverage]\n\nline = "80"', 3, "`coverage.line`: expected a number, got text"),
        ("[coverage]\nline = 800", 2, "100"),
        ("[coverage]\nline = nan", 2, "coverage.line"),
        ("[coverage]\nline = true", 2, "coverage.line"),
        (WAIVER + WAIVER.replace('"r"', '" "'), 7, "must not be empty"),
        (WAIVER + '[[waiver]]\nrule = "a"\nowner = "o"', 5, "needs the key `reason`"),
        ('[coverage]\nexempt = [\n{path = "a", reason = "b"},\n{path = "c", reson = "b"},\n]', 4, "`reason`"),
        ('[offline]\nkeep-env = [\n  "A",\n  3,\n]', 4, "keep-env[1]"),
        ('[rules]\n"a/b" = "off"\n"c/d" = "of"', 3, "error, off, warning"),
        ('[[workflows.contract]]\nname = "a"\nstep = {use = "x"}', 3, "did you mean `uses`"),
        ('x = """\n[coverage]\n"""\n', 1, "unknown setting `x`"),
        ("[offline]\nkeep_env = []", 2, "did you mean `keep-env`"),
        ("\na =", 2, "invalid TOML"),
        ("a = " + "[" * 5000, 0, "invalid TOML"),
    ],
)
def test_a_fault_is_located_and_explained(text, line, says):
    with pytest.raises(Unjudged) as caught:
        parse_settings("greenproof.toml", text.encode())
    problem = caught.value.problem
    assert problem.place.line == line
    assert says in f"{problem.cause} {problem.fix}"


def test_a_file_as_windows_saves_it_reads_the_same():
    text = f"[coverage]\nline = 85\n{WAIVER}expires = 2030-01-01\n"
    saved = text.replace("\n", "\r\n").replace("2030-01-01", '"2030-01-01"').encode("utf-8-sig")
    clean = parse_settings("greenproof.toml", text.encode())
    assert parse_settings("greenproof.toml", saved).settings == clean.settings
    assert parse_settings("greenproof.toml", saved).place("waiver", 0, "expires").line == 7


@pytest.mark.parametrize(
    "text",
    [
        "[project]\nname = 'x'\n[tool.greenproof.coverage]\nlines = 1",
        "[project]\nname = 'x'\n[tool]\ngreenproof.coverage.lines = 1",
    ],
)
def test_pyproject_holds_settings(repo, text):
    result = repo.write({"pyproject.toml": text}).check("--static")
    assert result.code == 2
    assert result.area("images")["reason"].startswith("pyproject.toml:4: unknown setting")


@pytest.mark.parametrize(
    ("files", "says"),
    [
        ({"greenproof.toml": "", "pyproject.toml": "[tool.greenproof]"}, "keep them in one file"),
        ({"greenproof.toml": "[images]".encode("utf-16")}, "greenproof.toml:1: is not UTF-8"),
        ({"greenproof.toml/x": ""}, "is not a regular file"),
        ({"pyproject.toml": "[tool.greenproof]\n="}, "pyproject.toml:2"),
        ({"greenproof.toml": '[rules]\n"images/unpined" = "off"'}, "did you mean `images/unpinned`"),
        ({"greenproof.toml": WAIVER.replace("images", "image")}, "greenproof.toml:2: unknown rule"),
        ({"greenproof-baseline.json": '{"version": 1,\n"findings": [}'}, "greenproof-baseline.json:2"),
        ({"greenproof-baseline.json": '{"version": 2, "more": 1}'}, "fix: upgrade greenproof"),
        ({"greenproof-baseline.json": BASELINE.replace("RULE", "1")}, "baseline.json:3: Expected `str`"),
        ({"greenproof-baseline.json": "{\n<<<<<<< HEAD\n"}, "baseline.json:2: holds merge conflict markers"),
        ({"greenproof.toml": "#\n<<<<<<< HEAD\n"}, "greenproof.toml:2: holds merge conflict markers"),
    ],
)
def test_bad_settings_are_not_judged(repo, files, says):
    result = repo.write(files).cli("check", "--static")
    assert result.code == 2
    assert says in result.out
