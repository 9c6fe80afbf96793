import inspect
import re
import shlex
from pathlib import Path

import click
import pytest

import sm9
from sm9 import engines
from sm9.cli import main
from sm9.errors import Step
from tests.support import ROOT


def walk(command, path=()):
    yield path, command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            if name not in ("serve", "token", "joint"):  # These have their own pages and tests.
                yield from walk(command.get_command(context, name), (*path, name))


COMMANDS = dict(walk(main))


@pytest.mark.parametrize("path", COMMANDS, ids=" ".join)
def test_help_ends_in_an_example(run, path):
    example = run([*path, "--help"]).stdout.split("\nExample:\n")[1].splitlines()
    assert example
    assert all(line.startswith(" ".join(["  sm9", *path])) for line in example)


def test_the_examples_work_in_order(run, folder, monkeypatch):
    (folder / "empty").mkdir()
    monkeypatch.chdir(folder / "empty")
    Path("report.pdf").write_bytes(b"%PDF")
    Path("staff.txt").write_text("erin@example.com\nfrank@example.com\n")
    for path, command in COMMANDS.items():
        for line in inspect.cleandoc(command.epilog).splitlines() if path != ("speed",) else ():
            # The key centre, its users and whoever gets a key from a list each have a password.
            is_users = re.search("--key (alice|bob)|alice.pem$|convert staff", line)
            old = "a user's" if is_users and "extract" not in line else "secret"
            new = "erin's" if "convert" in line else "a user's"
            line, _, redirect = line.partition(" > ")
            result = run(shlex.split(line)[1:], SM9_PASSWORD=old, SM9_NEW_PASSWORD=new)
            if redirect:
                Path(redirect).write_bytes(result.stdout_bytes)
    assert Path("report.pdf").read_bytes() == b"%PDF"


def test_the_reference_names_every_command_and_option():
    page = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    for path, command in COMMANDS.items():
        assert " ".join(["sm9", *path]) in page
        for option in command.params:
            assert not isinstance(option, click.Option) or option.opts[-1] in page


def test_no_option_takes_a_password():
    flags = {flag for c in COMMANDS.values() for p in c.params for flag in p.opts if "pass" in flag}
    files = {"--password-file", "--new-password-file", "--share-password-file"}
    assert flags == {*files, "--no-password", "--ask-passwords", "--no-share-passwords"}


def test_usage(run):
    assert run("--version").stdout == f"sm9 {sm9.__version__}\n"
    run("", 2, "Commands:")
    run("sm2", 2, "Commands:")
    run("sing", 2, "No such command")
    run("extract --master sign.pem --id a --id b -o k", 2, "--id was given more than once")
    run("sign --key - -", 2, "only one file")
    assert "\x1b" not in run(["sign", "--key", "k", "m", "\x1b]0;x\a"], 2, "\\x1b").stderr


@pytest.mark.parametrize(
    "line",
    [
        "--engine gmp sm2 sign --key carol.pem m",
        "sm2 --engine gmp sign --key carol.pem m",
        "sm2 sign --key carol.pem m --engine gmp",
    ],
)
def test_engine_goes_anywhere_and_overrides_the_environment(run, line):
    engines._chosen = None
    run("sm2 sign --key carol.pem m", 2, "unknown engine 'abacus'", SM9_ENGINE="abacus")
    run(line, SM9_ENGINE="abacus")
    assert engines.chosen_name() == "gmp"


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completion_script(run, shell):
    assert f"_SM9_COMPLETE={shell}_complete" in run(["completion", shell]).stdout


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ("sm9 ver", "plain,verify"),
        ("sm9 sm2 sign --form", "--format"),
        ("sm9 sign --key a", "file,"),
    ],
)
def test_completion(run, words, offered):
    position = str(len(words.split()) - 1)
    result = run("", _SM9_COMPLETE="bash_complete", COMP_WORDS=words, COMP_CWORD=position)
    assert offered in result.stdout


def test_every_step_is_still_given():
    paths = [path for path in (ROOT / "src" / "sm9").rglob("*.py") if path.name != "errors.py"]
    source = "".join(path.read_text(encoding="utf-8") for path in paths)
    assert [step for step in Step if f"Step.{step.name}" not in source] == []
