"""SM3's compression function (GB/T 32905), as a formula for the compiler to trace."""

from collections.abc import Sequence
from typing import Any

IV = (
    0x7380166F, 0x4914B2B9, 0x172442D7, 0xDA8A0600, 0xA96F30BC, 0x163138AA, 0xE38DEE4D, 0xB0FB0E4E,
)  # fmt: skip
_MASK = 0xFFFFFFFF


def _rotate(x: Any, bits: int) -> Any:
    return (x << bits | x >> (32 - bits)) & _MASK


_ROUND_CONSTANTS = [_rotate(0x79CC4519 if j < 16 else 0x7A879D8A, j % 32) for j in range(64)]


def compress(state: Sequence[Any], block: Sequence[Any]) -> list[Any]:
    """Absorb sixteen 32-bit words into eight. The words may be the compiler's symbolic ones."""
    w = list(block)
    a, b, c, d, e, f, g, h = state
    for j, constant in enumerate(_ROUND_CONSTANTS):
        if j >= 12:  # Each word is made when it is first needed, so that few are alive at once.
            x = w[-16] ^ w[-9] ^ _rotate(w[-3], 15)
            w.append(x ^ _rotate(x, 15) ^ _rotate(x, 23) ^ _rotate(w[-13], 7) ^ w[-6])
        if j < 16:
            ff, gg = a ^ b ^ c, e ^ f ^ g
        else:
            ff, gg = a & b | (a | b) & c, g ^ e & (f ^ g)  # majority, and e ? f : g
        turned = _rotate(a, 12)
        ss1 = _rotate((turned + constant + e) & _MASK, 7)
        tt1 = (d + (w[j] ^ w[j + 4]) + ff + (ss1 ^ turned)) & _MASK
        tt2 = (h + w[j] + gg + ss1) & _MASK
        a, b, c, d = tt1, a, _rotate(b, 9), c
        e, f, g, h = tt2 ^ _rotate(tt2, 9) ^ _rotate(tt2, 17), e, _rotate(f, 19), g
    return [old ^ new for old, new in zip(state, (a, b, c, d, e, f, g, h))]
