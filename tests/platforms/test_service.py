"""`sm9 token` and `sm9 serve`, from the start to the stop."""

import base64
import os
import subprocess
from pathlib import Path

import httpx

import sm9
from tests.platforms.support import PATIENCE, SM9, run

ALICE, MESSAGE = "alice@example.com", b"hello"
TOKEN = "token client --tokens tokens --allow sign,decrypt,extract-sign=*"
SERVE = "serve --port 0 --tokens tokens --audit-log audit --sign-master sign --encrypt-master enc"


def address_of(server):
    lines = []
    for line in server.stderr:
        if "Listening on " in line:
            return line.partition("Listening on ")[2].strip()
        lines.append(line)
    raise AssertionError("".join(lines))


def item(**fields):
    return {"identity": ALICE} | {k: base64.b64encode(v).decode() for k, v in fields.items()}


def use(http, signing, encrypting):
    def post(route, body):
        return http.post(f"/v1/{route}", json=body).raise_for_status().json()

    signature = base64.b64decode(post("sign", item(message=MESSAGE))["signature"])
    signing.public_key().verify(ALICE, MESSAGE, signature)

    items = [item(ciphertext=encrypting.public_key().encrypt(ALICE, MESSAGE)) for _ in range(40)]
    results = post("batch/decrypt", {"items": items})["results"]
    assert [base64.b64decode(result["message"]) for result in results] == [MESSAGE] * 40

    assert sm9.load_key(post("extract-sign", item())["pem"].encode()) == signing.extract(ALICE)
    assert ALICE in Path("audit").read_text()


def test_serving(engine, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    signing, encrypting = sm9.SignMasterKey.generate(), sm9.EncryptMasterKey.generate()
    Path("sign").write_bytes(signing.to_pem())
    Path("enc").write_bytes(encrypting.to_pem())
    headers = {"Authorization": b"Bearer " + run(*TOKEN.split()).stdout.strip()}
    with subprocess.Popen([*SM9, *SERVE.split()], stderr=subprocess.PIPE, text=True) as server:
        try:
            with httpx.Client(
                base_url=address_of(server), headers=headers, timeout=PATIENCE, trust_env=False
            ) as http:
                use(http, signing, encrypting)
        finally:
            server.terminate()
        assert "Traceback" not in server.stderr.read()
    assert server.returncode == 0 or os.name == "nt"  # There `terminate` kills.
