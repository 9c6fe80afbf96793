import pytest

from sm9 import engines

pytest.importorskip("llvmlite")

VERIFY = "verify --public sign.pub --id alice --signature s m"


@pytest.fixture
def engines_used(run, monkeypatch):
    """Run a command as a new process would, and return the engines that it ran anything on."""

    def spy(work, *arguments, **options):
        return real(lambda engine: seen.add(engine.name) or work(engine, *arguments), **options)

    def used(line, variable=None):
        seen.clear()
        engines._chosen = None
        run(line, SM9_ENGINE=variable)
        return seen

    run("sign --key alice.pem m -o s")
    run("encrypt --public enc.pub --id bob m -o c")
    seen, real = set(), engines.run
    monkeypatch.setattr(engines, "run", spy)
    return used


@pytest.mark.parametrize(
    "line",
    [
        "setup sign --no-password -o k",
        "extract --master sign.pem --no-password -o k --id a",
        "extract --master sign.pem --no-password -o k --ids m",
        "split --master sign.pem --threshold 2 --count 2 --share k",
        "sign --key alice.pem m -o k",
        "encrypt --public enc.pub --id bob m -o k",
        "decrypt --key bob.pem c",
        "inspect --check bob.pem",
        "convert sign.pem --public-only",
        "sm2 sign --key carol.pem m -o k",
    ],
)
def test_a_command_that_handles_a_secret_uses_the_default_engine(engines_used, line):
    assert engines_used(line) == {"native"}


@pytest.mark.parametrize(
    ("line", "variable", "expected"),
    [
        (VERIFY, None, "gmp"),
        (VERIFY, "", "gmp"),
        (VERIFY, "auto", "native"),
        (f"{VERIFY} --engine auto", None, "native"),
        (f"--engine auto {VERIFY}", "gmp", "native"),
        ("decrypt --key bob.pem c", "gmp", "gmp"),
    ],
)
def test_verifying_starts_on_gmp_and_any_choice_overrides(engines_used, line, variable, expected):
    assert engines_used(line, variable) == {expected}


def test_the_choice_of_a_command_ends_with_it(run, engines_used):
    engines_used(VERIFY)
    assert "native engine" in run("demo", SM9_ENGINE=None).stdout
