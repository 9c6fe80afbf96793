import os
import subprocess
import sys

import pytest

from tests.support import ROOT


@pytest.mark.skipif(os.name == "nt", reason="the script reads memory with ps")
def test_a_short_run_gets_only_right_answers_and_reports_each_target():
    command = [sys.executable, "-m", "benchmarks.service_load", "--seconds=1", "--rounds=1"]
    output = subprocess.check_output(command, cwd=ROOT, encoding="utf-8")
    titles = [line for line in output.splitlines() if line.startswith("###")]
    assert titles == [
        "### An idle request",
        "### 1,024 identities over one identity",
        "### Batch decryption",
        "### Overload",
    ]
