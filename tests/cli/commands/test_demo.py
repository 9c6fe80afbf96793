import pytest

from sm9.protocols import example_values, self_test
from tests.support import Example

SOURCES = {
    "SIGNATURE": ("sm9", "signature"),
    "EXCHANGE": ("sm9", "key_exchange_hid2"),
    "KEM": ("sm9", "kem"),
    "ENCRYPTION": ("sm9", "encryption_xor"),
    "ENCRYPTION_SM4": ("sm9", "encryption_sm4_ecb"),
    "SM2_SIGNATURE": ("sm2", "signature"),
    "SM2_ENCRYPTION": ("sm2", "encryption"),
    "SM2_EXCHANGE": ("sm2", "key_exchange"),
    "SM3": ("sm3", 0),
}
SM4_EXAMPLES = "SM4", "SM4_GCM"  # On gmp, the demo itself holds these to OpenSSL.


def test_the_demo_carries_the_standards_values():
    assert {name for name in vars(example_values) if name.isupper()} == {*SOURCES, *SM4_EXAMPLES}
    for name, path in SOURCES.items():
        for field, value in vars(getattr(example_values, name)).items():
            assert getattr(Example(*path), field) in (value, b"\4" + value)


def test_demo(run, engine):
    output = run("demo").stdout
    assert f"{engine.name} engine" in output
    assert all(label in output for label in self_test.EXAMPLES)
    assert "Everything works" in output


@pytest.mark.parametrize("name", [*SOURCES, *SM4_EXAMPLES])
def test_the_demo_fails_on_a_wrong_answer(run, monkeypatch, name):
    example = getattr(example_values, name)
    field, value = list(vars(example).items())[-1]
    monkeypatch.setattr(example, field, value[:-1] + bytes([value[-1] ^ 1]))
    assert run("demo", 2, "self-test failed").stdout.endswith("FAILED\n")
