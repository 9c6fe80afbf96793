"""SM2 as `openssl speed` reports it."""

from benchmarks.peers.absence import Absent, output_of


def version() -> str:
    return " ".join(output_of("openssl", "version").split()[:2])


def milliseconds(seconds: int) -> dict[str, float]:
    """Return the time of a signature and of a verification, each run for `seconds`."""
    for line in output_of("openssl", "speed", "-mr", "-seconds", str(seconds), "sm2").splitlines():
        if line.startswith("+F") and "SM2" in line:
            signs, verifications = map(float, line.split(":")[-2:])
            return {"sm2-sign": 1000 / signs, "sm2-verify": 1000 / verifications}
    raise Absent("`openssl speed` has no SM2 in this build")
