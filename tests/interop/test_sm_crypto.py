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


@pytest.fixture(scope="module")
def node():
    """Run the calls in a package, in one process for all the tests."""
    serve = """
        const lines = require("readline").createInterface({ input: process.stdin });
        lines.on("line", (line) => console.log(JSON.stringify(eval(JSON.parse(line)))));
    """

    def run(package, key, calls=CALLS, ciphertext=None):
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
            let signature, valid, ciphertext;  // For the calls that are left out.
            {{ {calls}; ({{ signature, valid, ciphertext, decrypted }}) }}
        """
        print(json.dumps(script), file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(["node", "-e", serve], cwd=HERE, **pipes) as process:
        yield run


@pytest.mark.parametrize("package", ["sm-crypto", "sm-crypto-v2"])
@pytest.mark.parametrize("prefix", ["00", "04", "f"])
def test_the_recipe(node, package, prefix):
    key = key_starting(prefix)
    theirs = node(package, key)
    assert (theirs["valid"], theirs["decrypted"]) == (True, MESSAGE)
    key.public_key().verify(MESSAGE.encode(), bytes.fromhex(theirs["signature"]))
    assert key.decrypt(bytes.fromhex(theirs["ciphertext"])) == MESSAGE.encode()


@pytest.mark.parametrize("format", ["der", "raw", "c1c2c3"])
def test_another_layout_decrypts_to_an_empty_string(node, format):
    key = key_starting("f")
    ciphertext = key.public_key().encrypt(MESSAGE.encode(), format=format)
    (decrypting,) = (line for line in CALLS.splitlines() if "doDecrypt" in line)
    assert node("sm-crypto", key, decrypting, ciphertext)["decrypted"] == ""


def test_v2_does_not_hash_unasked(node):
    key = key_starting("f")
    theirs = node("sm-crypto-v2", key, CALLS.replace("hash: true", ""))
    signature = bytes.fromhex(theirs["signature"])
    assert not theirs["valid"]
    key.public_key().verify_digest(MESSAGE.encode().rjust(32, b"\0"), signature)
    with pytest.raises(sm9.InvalidSignature):
        key.public_key().verify(MESSAGE.encode(), signature)
