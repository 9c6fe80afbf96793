"""Running the command line in a process of its own, and running a page of the manual."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import sys
import threading
import traceback

import pytest
from click.testing import CliRunner

from sm9.cli import main
from tests.support import ROOT

MESSAGE = b"Meet at noon.\n"
SM9 = [sys.executable, "-m", "sm9"]
_QUICK_SM9 = "from sm9.formats import pbes2; pbes2.ITERATIONS = 2; from sm9.cli import main; main()"

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files, signals or terminals")


def launch(line, **settings):
    """Start a command in a new interpreter, for a test of how that starts or ends."""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([*SM9, *shlex.split(line)], **{**pipes, **settings})


def start(line, preexec_fn=lambda: None, **settings):
    """Start a command in a fork of this process, which takes a tenth of the time of `launch`."""

    def run_in_place_of_exec():
        limit = os.sysconf("SC_OPEN_MAX")
        sys.dont_write_bytecode = True  # A limit on the size of files would cut it short.
        preexec_fn()
        os.closerange(3, limit)  # This also lets `Popen` return.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        status = 99
        try:
            sys.stdin, sys.stdout, sys.stderr = map(os.fdopen, range(3), "rww")
            main(shlex.split(line), "sm9")
        except SystemExit as end:
            sys.stdout.flush()
            status = end.code
        except BaseException:
            traceback.print_exc()
            sys.stderr.flush()
        finally:
            os._exit(status)

    assert "env" not in settings  # A fork would ignore it.
    if os.name != "posix":
        return launch(line, **settings)
    return launch(line, preexec_fn=run_in_place_of_exec, restore_signals=False, **settings)


def finish(process, data=None):
    """Return the exit status, the output and the errors of a process."""
    output, errors = process.communicate(data, timeout=120)
    assert b"Traceback" not in (errors or b"")
    return process.returncode, output, (errors or b"").decode()


def sections(page, changes):
    """Return the commands of a page as one script, which prints each heading."""
    text = (ROOT / "docs" / page).read_text("utf-8")
    parts = re.findall(r"^## (.*?)$|^```sh\n(.*?)^```", text, re.M | re.S)
    script = "".join(code or f"echo; echo '## {heading}'\n" for heading, code in parts)
    for written, run in changes:
        assert written in script
        script = script.replace(written, run)
    return script


# The shell hands its commands to this process, except the servers that it starts in the background.
_HAND_OVER = r"""
exec 8>&1 9<&0 >&2 </dev/null
sm9() {
  [ "$1" != serve ] || exec env sm9 "$@" 8>&- 9<&-
  cat > "$HANDED/stdin"
  printf '%s\0' "$SM9_PASSWORD" "$SM9_NEW_PASSWORD" "$@" > "$HANDED/command"
  echo >&8; read -r status <&9
  cat "$HANDED/stdout"; cat "$HANDED/stderr" >&2
  return "$status"
}
"""


def _run_handed_over(place):
    old, new, *words = (place / "command").read_text("utf-8").split("\0")[:-1]
    environment = {"SM9_PASSWORD": old, "SM9_NEW_PASSWORD": new}
    result = CliRunner().invoke(main, words, (place / "stdin").read_bytes(), environment)
    (place / "stdout").write_bytes(result.stdout_bytes)
    (place / "stderr").write_bytes(result.stderr_bytes)
    return result.exit_code


def run_page(folder, script, in_process=False):
    """Return what each section printed. Passwords are stretched less, to save time."""

    def kill():
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)

    (folder / "bin").mkdir()
    for name, arguments in [("sm9", f"-c '{_QUICK_SM9}'"), ("python3", "")]:
        (folder / "bin" / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" {arguments} "$@"\n')
        (folder / "bin" / name).chmod(0o700)
    path = f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "no_proxy": "*", "SM9_ENGINE": "gmp"}
    with open(folder / "printed", "w") as output:
        shell = subprocess.Popen(
            ["sh", "-ec", _HAND_OVER * in_process + script],
            stdin=subprocess.PIPE if in_process else subprocess.DEVNULL,
            stdout=subprocess.PIPE if in_process else output,
            stderr=output,
            env={**environment, "HANDED": str(folder / "bin")},
            start_new_session=True,
            bufsize=0,
        )
    (deadline := threading.Timer(600, kill)).start()
    with shell:
        try:
            for _ in shell.stdout or ():
                shell.stdin.write(b"%d\n" % _run_handed_over(folder / "bin"))
            status = shell.wait()
        finally:
            deadline.cancel()
            kill()
    printed = (folder / "printed").read_text()
    assert status == 0, printed
    _, *parts = re.split(r"^## (.*)$", printed, flags=re.M)
    return dict(zip(parts[::2], parts[1::2]))
