"""The assembly of `X86Words`, in Intel syntax. Each piece works on a sum in the registers `SUM`.

`mulx` leaves the flags alone, and `adcx` and `adox` each use one flag, so the low and the high
halves of a row of products are added in two carry chains at once. LLVM does not emit those.
A piece writes `{0}` and `{1}` for the addresses that it is given.
"""

from collections.abc import Sequence

from sm9.engines.compiler.limbs.words import PRECISION, TOP_AT

Code = list[str]

SUM = ["r8", "r9", "r10", "r11", "r12", "r13", "rsi", "rdi", "rcx"]
"""The words of a sum, lowest first. A narrow one takes five."""
SPARE = ["rax", "rdx"]

_LOW, _TOP = SUM[:4], SUM[4]


def word(index: int, address: int = 0) -> str:
    return f"{8 * index}{{{address}}}"


def words(count: int, start: int = 0) -> list[str]:
    return [word(i) for i in range(start, start + count)]


def chain(first: str, targets: Sequence[str], sources: Sequence[str]) -> Code:
    """Carry an `add` or a `sub` through the targets. Sources that are missing are zero."""
    later, padded = {"add": "adc", "sub": "sbb"}[first], [*sources, *["0"] * len(targets)]
    return [f"{later if i else first} {t}, {s}" for i, (t, s) in enumerate(zip(targets, padded))]


def _row(window: Sequence[str], sources: Sequence[str], high: str) -> Code:
    """Add rdx times the sources to a window of registers, starting with both flags clear."""
    code = []
    for i, source in enumerate(sources):
        code += [f"mulx {high}, rax, {source}", f"adcx {window[i]}, rax"]
        code += [f"adox {above}, {high}" for above in window[i + 1 : i + 2]]
    return code


def product() -> Code:
    """Put the product of two numbers in eight words."""
    r, factor = SUM, [word(i, 1) for i in range(4)]
    code = [f"mov rdx, {word(0)}", f"mulx {r[1]}, {r[0]}, {factor[0]}"]
    for i in (1, 2, 3):
        code += [f"mulx {r[i + 1]}, rax, {factor[i]}", f"{'adc' if i > 1 else 'add'} {r[i]}, rax"]
    code.append(f"adc {r[4]}, 0")
    for i in (1, 2, 3):
        top = r[i + 4]
        code += [f"mov rdx, {word(i)}", f"xor {top}, {top}"]
        code += [*_row(r[i : i + 5], factor, r[8]), f"adc {top}, 0"]
    return code


def square() -> Code:
    """Put a square in eight words: twice six products of different words, and four squares."""
    r, a, high = SUM, words(4), SUM[8]
    code = [
        *(f"mov rdx, {a[0]}", f"mulx {r[2]}, {r[1]}, {a[1]}"),
        *(f"mulx {r[3]}, rax, {a[2]}", f"add {r[2]}, rax"),
        *(f"mulx {r[4]}, rax, {a[3]}", f"adc {r[3]}, rax"),
        *(f"mov rdx, {a[3]}", f"mulx {r[5]}, rax, {a[1]}", f"adc {r[4]}, rax"),
        *(f"mulx {r[6]}, rax, {a[2]}", f"adc {r[5]}, rax", f"adc {r[6]}, 0"),
        *(f"mov rdx, {a[1]}", f"mulx {high}, rax, {a[2]}", *chain("add", r[3:7], ["rax", high])),
        f"xor {r[7]}, {r[7]}",
    ]
    for i in range(4):
        code += [f"mov rdx, {a[i]}", f"mulx {high}, {'rax' if i else r[0]}, rdx"]
        halves = [(r[2 * i], "rax"), (r[2 * i + 1], high)]
        for target, half in halves if i else halves[1:]:
            code += [f"adcx {target}, {target}", f"adox {target}, {half}"]
    return code


def times(factor: int) -> Code:
    """Multiply a narrow sum by a small positive number."""
    if factor in (2, 4):
        return chain("add", SUM[:5], SUM[:5]) * (factor // 2)
    code = [f"mov edx, {factor}", f"imul {_TOP}, rdx"]
    code += [f"mulx {high}, {low}, {low}" for low, high in zip(_LOW, SUM[5:])]
    return code + chain("add", SUM[1:5], SUM[5:])


def _turned(count: int) -> list[str]:
    return _LOW[count:] + _LOW[:count]


def rounds() -> Code:
    """Do Montgomery's rounds on the low four words, given p and then -1/p. They use rbx."""
    code = []
    for window in map(_turned, range(4)):
        # The word that a round clears becomes the top of its window.
        code += [f"mov rdx, {window[0]}", f"imul rdx, {word(4)}", "xor eax, eax"]
        code += [*_row([*window, window[0]], words(4), "rbx"), f"adc {window[0]}, 0"]
    return code


def sm2_rounds() -> Code:
    """Do the rounds for SM2's p, in which the factor m is the low word itself. They use rbx, r14.

    Then (m + m·p)/2⁶⁴ = m·2¹⁹² - m·2¹⁶⁰ - m·(2³² - 1).
    """
    code = ["mov edx, -1", "mov r14d, 32"]
    for m, a, b, c in map(_turned, range(4)):
        code += [f"mulx rbx, rax, {m}", f"sub {a}, rax", f"sbb {b}, rbx"]
        code += [f"shlx rax, {m}, r14", f"sbb {c}, rax", f"shrx rbx, {m}, r14", f"sbb {m}, rbx"]
    return code


def drop_carry() -> Code:
    """Subtract the given p if the top word is 1, and not 0."""
    masked = [f"andn {target}, {_TOP}, {source}" for target, source in zip(SUM[5:], words(4))]
    return [f"dec {_TOP}", *masked, *chain("sub", _LOW, SUM[5:])]


def subtract_once() -> Code:
    """Subtract the given p, unless that borrows."""
    kept = [f"mov {copy}, {low}" for copy, low in zip(SUM[5:], _LOW)]
    restored = [f"cmovc {low}, {copy}" for copy, low in zip(SUM[5:], _LOW)]
    return [*kept, *chain("sub", SUM[:5], words(4)), *restored]


def fold() -> Code:
    """Subtract the estimated multiple of p, given 2²⁵⁶ - p and then the reciprocal of p."""
    return [
        *(f"shld {_TOP}, {SUM[3]}, {256 - TOP_AT}", f"mov rdx, {word(4)}"),
        *(f"mulx rdx, rdx, {_TOP}", f"shr rdx, {PRECISION - 64}", "xor eax, eax"),
        *_row(_LOW, words(4), _TOP),
    ]


def sm2_drop_carry() -> Code:
    """Subtract SM2's p as many times as the top word says: 2²⁵⁶ - p = 2²²⁴ + 2⁹⁶ - 2⁶⁴ + 1."""
    shifted = [f"rorx rax, {_TOP}, 32", "mov rdx, rax", f"sub rdx, {_TOP}"]
    return [*shifted, *chain("add", _LOW, [_TOP, "rdx", "0", "rax"])]


def sm2_fold() -> Code:
    """Bring a sum whose top word is t within 256 bits, by subtracting t or t + 1 times SM2's p.

    The first adds just over t·2²²⁴ to the low words. The second is taken if t·2²²⁴ + 2²²³ carries
    out of their highest, and then leaves more than 2²²².
    """
    carry = [f"rorx rax, {_TOP}, 32", "or rax, 0x7fffffff", f"add rax, {SUM[3]}"]
    return [*carry, f"adc {_TOP}, 0", *sm2_drop_carry()]
