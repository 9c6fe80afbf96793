"""npm's sm-crypto and sm-crypto-v2, in both directions, with the page's own JavaScript."""

import json
import subprocess
from pathlib import Path

import pytest

import sm9
from tests.interop.page import PAGE, Sm2Recipe, key_starting
from tests.support import blocks

HERE = Path(__file__).parent
MESSAGE = "张三 pays 100"
(CALLS,) = blocks(PAGE, "js")

pytestmark = pytest.mark.skipif(
    not (HERE / "node_modules").exists(), reason="needs `npm install --prefix tests/interop`"
)


def node(package, key, calls=CALLS, ciphertext=None):
    recipe = Sm2Recipe(package, key)
    given = {
        "message": MESSAGE,
        "privateKey": recipe.private,
        "publicKey": recipe.public,
        "signatureFromPython": recipe.sign(MESSAGE.encode()).hex(),
        "ciphertextFromPython": (ciphertext or recipe.encrypt(MESSAGE.encode())).hex(),
    }
    script = f"""
        const {{ sm2 }} = require("{package}");
        const {{ {", ".join(given)} }} = {json.dumps(given)};
        {calls}
        console.log(JSON.stringify({{ signature, valid, ciphertext, decrypted }}));
    """
    return json.loads(subprocess.check_output(["node", "-e", script], cwd=HERE, timeout=120))


@pytest.mark.parametrize("package", ["sm-crypto", "sm-crypto-v2"])
@pytest.mark.parametrize("prefix", ["00", "04", "f"])
def test_the_recipe(package, prefix):
    key = key_starting(prefix)
    theirs = node(package, key)
    assert (theirs["valid"], theirs["decrypted"]) == (True, MESSAGE)
    key.public_key().verify(MESSAGE.encode(), bytes.fromhex(theirs["signature"]))
    assert key.decrypt(bytes.fromhex(theirs["ciphertext"])) == MESSAGE.encode()


@pytest.mark.parametrize("format", ["der", "raw", "c1c2c3"])
def test_another_layout_decrypts_to_an_empty_string(format):
    key = key_starting("f")
    ciphertext = key.public_key().encrypt(MESSAGE.encode(), format=format)
    assert node("sm-crypto", key, ciphertext=ciphertext)["decrypted"] == ""


def test_v2_does_not_hash_unasked():
    key = key_starting("f")
    theirs = node("sm-crypto-v2", key, CALLS.replace("hash: true", ""))
    signature = bytes.fromhex(theirs["signature"])
    assert not theirs["valid"]
    key.public_key().verify_digest(MESSAGE.encode().rjust(32, b"\0"), signature)
    with pytest.raises(sm9.InvalidSignature):
        key.public_key().verify(MESSAGE.encode(), signature)
