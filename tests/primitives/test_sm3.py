import hashlib
import hmac
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sm9 import sm3
from sm9.engines.compiler.sm3_programs import IV, compress
from sm9.groups import kdf
from sm9.primitives import sm3 as inner
from tests.support import STANDARD, Example


@pytest.fixture(params=["hashlib", "cryptography"])
def implementation(request, monkeypatch):
    if request.param == "cryptography":
        monkeypatch.setattr(hashlib, "new", lambda name: int("no such hash"))
        monkeypatch.setattr(inner, "_EMPTY", inner._empty_hash())
    elif "sm3" not in hashlib.algorithms_available:
        pytest.skip("this interpreter's OpenSSL has no SM3")
    assert isinstance(sm3.new(), inner._CryptographySM3) == (request.param == "cryptography")


@pytest.mark.usefixtures("implementation")
class TestBoth:
    @pytest.mark.parametrize("case", STANDARD["sm3"])
    def test_examples(self, case):
        assert sm3.new(bytes.fromhex(case["message"])).hexdigest() == case["digest"]

    def test_hmac_and_kdf(self):
        x, sealed = Example("hmac_sm3", 0), Example("sm2", "encryption")
        assert hmac.new(x.key, x.message, sm3).digest() == x.mac
        assert kdf(sealed.kP[1:], len(sealed.t)) == sealed.t

    def test_interface(self):
        state = sm3.new(bytearray(b"a"))
        twin = state.copy()
        state.digest(), state.update(memoryview(b"bc"))
        assert state.hexdigest() == STANDARD["sm3"][0]["digest"]
        assert twin.digest() == sm3.new(b"a").digest()
        assert (state.name, state.digest_size, state.block_size) == ("sm3", 32, 64)
        with pytest.raises(TypeError):
            state.update("text")


@given(st.binary(max_size=55))
def test_the_compilers_formula_agrees_with_openssl(message):
    block = (message + b"\x80").ljust(56, b"\0") + struct.pack(">Q", 8 * len(message))
    state = compress(struct.unpack(">8I", IV), struct.unpack(">16I", block))
    assert struct.pack(">8I", *state) == sm3.new(message).digest()
