"""OpenSSL opens a wrapped key, by the commands of docs/key-centre-formats.md."""

import subprocess

import pytest

import sm9
from tests.interop.test_openssl import pytestmark  # noqa: F401
from tests.support import ROOT, blocks


@pytest.mark.parametrize("master", [sm9.SignMasterKey, sm9.EncryptMasterKey])
def test_openssl_unwraps_with_a_key_of_its_own(tmp_path, master):
    def run(line):
        return subprocess.check_output(line.split(), cwd=tmp_path, timeout=60)

    run("openssl genpkey -algorithm SM2 -out device.pem")
    key = master.generate().extract("dev-1|2027-03")
    (tmp_path / "dev-1.key").write_bytes(key.wrap(run("openssl pkey -in device.pem -pubout")))
    (commands,) = blocks(ROOT / "docs" / "key-centre-formats.md", "sh")
    for line in commands.splitlines():
        run(line)
    assert (tmp_path / "raw.key").read_bytes() == key.to_bytes()
