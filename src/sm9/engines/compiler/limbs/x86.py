"""The product and the reduction of `Words` in x86-64 assembly, for CPUs with BMI2 and ADX.

`mulx` leaves the flags alone, and `adcx` and `adox` each use one flag, so the low and the high
halves of a row of products are added in two carry chains at once. LLVM does not emit those.
"""

from collections.abc import Sequence

from sm9.curves.parameters import SM2
from sm9.engines.compiler.ir import Place
from sm9.engines.compiler.limbs.words import Words

_WINDOW = ["r8", "r9", "r10", "r11", "rcx"]
_CLOBBERS = ",".join(f"~{{{name}}}" for name in [*_WINDOW, "rax", "rbx", "rdx", "flags", "memory"])


def _add_row(window: Sequence[str], source: str, fresh: bool = True) -> list[str]:
    """Add rdx times the four words at `source` to five registers; a `fresh` fifth starts at 0."""
    code = [f"xor {window[4]}, {window[4]}" if fresh else "xor eax, eax"]
    for i in range(4):
        code += [
            f"mulx rbx, rax, [{source} + {8 * i}]",
            f"adcx {window[i]}, rax",
            f"adox {window[i + 1]}, rbx",
        ]
    return [*code, f"adc {window[4]}, 0"]


def _clear_sm2(window: Sequence[str]) -> list[str]:
    """Do a round for SM2's p by shifts: m is the low word, and m·p = m·2⁶⁴·c - m.

    Here c = 2¹⁹² - 2¹⁶⁰ - 2³² + 1, so m·c is the words (m, 0, 0, m) less twice over m·2³².
    """
    m, a, b, c, top = window
    return [
        *(f"mov {name}, {m}" for name in ("rax", "rdx", top)),
        *("shl rax, 32", "shr rdx, 32"),
        *(f"add {a}, {m}", f"adc {b}, 0", f"adc {c}, 0", f"adc {top}, 0"),
        *(f"sub {a}, rax", f"sbb {b}, rdx", f"sbb {c}, rax", f"sbb {top}, rdx"),
    ]


def _turned(count: int) -> list[str]:
    return _WINDOW[count % 5 :] + _WINDOW[: count % 5]


class X86Words(Words):
    def _assemble(self, code: Sequence[str], *places: Place) -> None:
        """Emit assembly in which $0, $1 and $2 hold the addresses of the places."""
        f = self.function
        pointers = ", ".join(f"ptr {f.address(place)}" for place in places)
        text = "\\0A".join(code)
        f.emit(f'call void asm sideeffect inteldialect "{text}", "r,r,r,{_CLOBBERS}"({pointers})')

    def _product(self, out: Place, a: Place, b: Place) -> None:
        first = _WINDOW
        code = ["mov rdx, [$1]", f"mulx {first[1]}, {first[0]}, [$2]"]
        for i in (1, 2, 3):
            add = "add" if i == 1 else "adc"
            code += [f"mulx {first[i + 1]}, rax, [$2 + {8 * i}]", f"{add} {first[i]}, rax"]
        code += [f"adc {first[4]}, 0", f"mov [$0], {first[0]}"]
        for i in (1, 2, 3):
            code += [f"mov rdx, [$1 + {8 * i}]", *_add_row(_turned(i), "$2")]
            code.append(f"mov [$0 + {8 * i}], {_turned(i)[0]}")
        code += [f"mov [$0 + {32 + 8 * i}], {name}" for i, name in enumerate(_turned(4)[:4])]
        self._assemble([*code, "mov qword ptr [$0 + 64], 0"], out, a, b)

    def _write_reduction(self, out: Place, wide: Place) -> None:
        inverse = -pow(self.p, -1, 1 << 64) % (1 << 64)
        self.function.preamble.add(
            f"@modulus{self.p:x} = private constant i320 {inverse << 256 | self.p}, align 8"
        )

        def clear(window: Sequence[str], fresh: bool) -> list[str]:
            if self.p == SM2.p and fresh:
                return _clear_sm2(window)
            scale = [f"mov rdx, {window[0]}", "imul rdx, [$2 + 32]"]
            return [*scale, *_add_row(window, "$2", fresh)]

        code = [f"mov {name}, [$1 + {8 * i}]" for i, name in enumerate(_WINDOW[:4])]
        for i in range(4):
            code += clear(_turned(i), fresh=True)
        last = _turned(4)
        code.append(f"mov {last[4]}, 0")
        code += [f"{'adc' if i else 'add'} {r}, [$1 + {32 + 8 * i}]" for i, r in enumerate(last)]
        code += clear(last, fresh=False)
        code += [f"mov [$0 + {8 * i}], {name}" for i, name in enumerate(last[1:])]
        self._assemble(code, out, wide, Place(f"@modulus{self.p:x}"))
