from pathlib import Path

import pytest

from tests.cli.support import posix
from tests.support import STANDARD

ABC = STANDARD["sm3"][0]["digest"]


@pytest.fixture(autouse=True)
def abc(folder):
    Path("a bc").write_bytes(b"abc")


def test_sums(run):
    assert run("sm3", input=b"abc").stdout == f"{ABC}  -\n"
    assert run("sm3 --tag 'a bc'").stdout == f"SM3 (a bc) = {ABC}\n"
    assert run("sm3 missing 'a bc'", 2, "'missing': No such file").stdout == f"{ABC}  a bc\n"


@pytest.mark.parametrize(
    "text",
    [
        f"{ABC}  a bc\n",
        f"\ufeff# sums\r\n\r\n{ABC.upper()} *a bc\r\n",
        f"{ABC} a bc",
        f"SM3 (a bc) = {ABC}\n",
        f"SM3(a bc)= {ABC}\n",
    ],
)
def test_check(run, text):
    assert run("sm3 -c", input=text.encode()).stdout == "a bc: OK\n"


def test_failed_checks(run):
    differs, missing = f"{ABC}  a bc\n{ABC}  m\n", f"{ABC}  a bc\n{ABC}  gone\n"
    assert run("sm3 -c", 1, "1 of 2", input=differs).stdout == "a bc: OK\nm: FAILED\n"
    assert run("sm3 -c --quiet", 1, input=differs).stdout == "m: FAILED\n"
    assert not run("sm3 -c --status", 1, input=differs).output
    assert "gone: FAILED open or read" in run("sm3 -c", 2, input=missing).stdout
    assert run("sm3 -c --ignore-missing", input=missing).stdout == "a bc: OK\n"
    run("sm3 -c --ignore-missing", 2, "lists no file", input=f"{ABC}  gone\n")
    run("sm3 -c", 2, "line 2", input=f"{ABC}  a bc\n{ABC[1:]}  m\n")
    run("sm3 -c", 2, "not UTF-8", input=differs.encode("utf-16"))
    run("sm3 --quiet m", 2, "needs --check")


@posix
@pytest.mark.parametrize("style", [[], ["--tag"]])
@pytest.mark.parametrize("name", ["a\nb", "a\\nb\r", " *a ", "(a) = b", "报告"])
def test_awkward_names(run, name, style):
    Path(name).write_bytes(b"abc")
    line = run(["sm3", *style, name]).stdout_bytes
    assert line.count(b"\n") == 1
    assert run("sm3 -c", input=line).stdout.endswith(": OK\n")
