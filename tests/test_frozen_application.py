"""An application that PyInstaller builds, with no option to help it find anything."""

import importlib.util
import os
import subprocess
import sys

import pytest

pytest.importorskip("PyInstaller")

APPLICATION = """
import sm9
from sm9.cli import main

master = sm9.EncryptMasterKey.generate()
print(master.extract("bob").unseal(master.public_key().seal("bob", b"m")), sm9.current_engine())
main(["sm2", "setup", "--no-password", "-o", "key.pem"], standalone_mode=False)
with open("master.pem", "wb") as file, open("ids", "w") as ids:
    file.write(master.to_pem())
    ids.writelines(f"{number}\\n" for number in range(5000))
main("extract --engine gmp --master master.pem --ids ids --no-password -o keys".split())
"""


def test_it_runs_the_library_and_the_commands(tmp_path):
    (tmp_path / "app.py").write_text(APPLICATION)
    build = [sys.executable, "-m", "PyInstaller", "app.py"]
    # pydantic would bring in these tools of the tests, which doubles the time of the build.
    build += [f"--exclude-module={name}" for name in ("hypothesis", "mypy", "numpy", "setuptools")]
    subprocess.run(build, cwd=tmp_path, check=True, capture_output=True)
    environment = {**os.environ, "SM9_ENGINE": "", "SM9_CACHE_DIR": str(tmp_path / "cache")}
    environment["PYTHON_CPU_COUNT"] = "2"  # With several cores, a long list could use processes.
    result = subprocess.run(
        [tmp_path / "dist/app/app"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    engine = "native" if importlib.util.find_spec("llvmlite") else "gmp"
    assert (result.returncode, result.stdout) == (0, f"b'm' {engine}\n"), result.stderr
    assert (tmp_path / "key.pem").exists()
    assert (tmp_path / "keys").read_bytes().count(b"\n") == 5000
