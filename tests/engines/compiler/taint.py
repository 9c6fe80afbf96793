"""Follows data through x86-64 machine code, for the AVX-512 that valgrind cannot run.

A value is *public* if it comes from constants and a routine's parameters alone, which are pointers
and counts. Everything read from memory or from a vector is not, except a register that the
compiler spilled and reloads. Only public values may decide a branch, form an address or be passed
to a routine, and no vector may index or mask an access to memory.
"""

import functools
import re

_ARGUMENTS = ["di", "si", "dx", "cx", "8", "9"]
_LOST_IN_A_CALL = [*_ARGUMENTS, "ax", "10", "11", "zero", "carry"]
_OVERWRITES = re.compile(r"v?mov|lea|set|pop|vpextr|vpmovmsk|kmov|mulx|andn|s[ah][lr]x|rorx|bextr")
_KEEPS_FLAGS = re.compile(
    r"mov|lea|set|cmov|push|pop[qw]|not|bswap|mulx|s[ah][lr]x|rorx|v(?!p?test|u?comi)|k(?!(or)?test)"
)
_SETS_FLAGS = re.compile(r"(add|sub|cmp|test|and|or|xor|neg)[bwlq]$")
_READS_FLAGS = re.compile(r"adc|adox|sbb|cmov|set|rc[lr]")
_ONLY_READS = re.compile(r"cmp|test|bt[wlq]|push")
_USES_RAX = re.compile(r"i?mul[bwlq]$|c(qto|ltq|ltd|wtl)")
_REFUSED = re.compile(r"i?div|rep|xchg|xlat|loop|v?p?maskmov|v(p)?(compress|expand)")
_LABEL, _INSTRUCTION = re.compile(r"(\S+):"), re.compile(r"\s+[a-z]")
_ON_THE_STACK = re.compile(r"(-?\d*)\(%r([sb]p)\)$")
_PART_OF_A_REGISTER = re.compile(r"%([a-d][lhx]|[sd]il?|bpl?|r\d+[bw])$")
_ON_A_WORD = re.compile(r"(?!v|k|mov[sz]).*q$")
_PUBLIC = "public"


@functools.cache
def _split(text):
    name, *rest = text.split(None, 1)
    return name, [x.strip() for x in re.findall(r"(?:[^,(]|\([^)]*\))+", "".join(rest))]


@functools.cache
def _addresses(operand):
    """Return the registers of each address in an operand."""
    insides = re.findall(r"\((.*?)\)", operand)
    return [[*map(_register, re.findall(r"%\w+", inside))] for inside in insides]


@functools.cache
def _register(operand):
    """Name the general register that an operand is all or part of."""
    match = re.fullmatch(r"\*?%(?:r(\d+)[dwb]?|[re]?([abcd])[xlh]|[re]?([sd]i|[sb]p)l?)", operand)
    return match and (match[1] or match[3] or match[2] + "x")


@functools.cache
def _is_on_vectors_alone(name, *operands):
    """Say whether an instruction touches no memory, general register or flag. Most are so."""
    is_harmless = name.startswith("v") and _KEEPS_FLAGS.match(name) and not _REFUSED.match(name)
    return is_harmless and all(re.match(r"%[xyz]mm\d+$|\$", operand) for operand in operands)


class _Routine:
    """A state maps each place that is public to that word, or to the symbol that it holds."""

    def __init__(self, listing, arities, trusts_words):
        self.trusts_words = trusts_words
        self.code, self.labels, self.arities = [], {}, arities
        for line in listing.splitlines():
            text, _, comment = line.partition("#")
            if label := _LABEL.match(text):
                self.labels[label[1]] = len(self.code)
            elif _INSTRUCTION.match(text):
                self.code.append((*_split(text), comment))
        self.framed = any(code[:2] == ("movq", ["%rsp", "%rbp"]) for code in self.code)

    def slot(self, state, operand):
        match = _ON_THE_STACK.match(operand)
        if match and (match[2] == "sp" or self.framed):
            return match[2], int(match[1] or 0) - (state["depth"] if match[2] == "sp" else 0)
        return None

    def read(self, state, operand, comment):
        if operand.startswith("$"):
            return operand[1:] if operand[1:] in self.arities else _PUBLIC
        if slot := self.slot(state, operand):
            is_parameter = slot[1] > 0 and slot[0] == ("bp" if self.framed else "sp")
            return (
                state.get(slot)
                if "Reload" in comment or "Spill" in comment
                else (_PUBLIC if is_parameter else None)
            )
        return state.get(_register(operand))

    def write(self, state, operand, value):
        place = self.slot(state, operand) or _register(operand)
        if _PART_OF_A_REGISTER.match(operand):
            value = value and state.get(place)  # The rest of the register stays.
        if place:
            state[place] = value

    def call(self, state, target):
        if target not in self.arities:
            yield "a call to an unknown address"
        count = self.arities.get(target, 0)
        stacked = [("sp", 8 * i - state["depth"]) for i in range(count - len(_ARGUMENTS))]
        if not all(map(state.get, _ARGUMENTS[:count] + stacked)):
            yield "data passed as a pointer"
        state.update(dict.fromkeys(_LOST_IN_A_CALL))

    def step(self, state, name, operands, comment):
        """Apply one instruction to the state, and yield what is wrong with it."""
        if _is_on_vectors_alone(name, *operands):
            return
        values = [self.read(state, operand, comment) for operand in operands]
        if self.trusts_words and _ON_A_WORD.match(name):
            values = [_PUBLIC if "(" in x else value for x, value in zip(operands, values)]
        flags = [state.get("zero"), state.get("carry")]
        for registers in (address for operand in operands for address in _addresses(operand)):
            parts = [*map(state.get, registers)]
            if name.startswith("lea"):
                values[0] = _PUBLIC if all(parts) else None
            elif not all(parts):
                yield "an address from data"
            elif "{%k" in "".join(operands) and "Reload" not in comment:
                yield "a masked access"
        if name in ("divl", "divq") and all([*values, state.get("ax"), state.get("dx")]):
            state["zero"] = state["carry"] = None  # Its results are public too.
            return
        if _REFUSED.match(name):
            yield "an instruction that is not followed, or whose time may vary"
        if name.startswith("j"):
            deciding = {"jmp": [], "je": flags[:1], "jne": flags[:1]}.get(name, flags)
            if not all(deciding) or operands[0] not in self.labels:
                yield "a branch on data"
        elif name == "callq":
            yield from self.call(state, values[0])
        elif operands[-1:] == ["%rsp"]:
            if name in ("subq", "addq"):
                state["depth"] += int(operands[0][1:]) * (1 if name == "subq" else -1)
        else:
            self.compute(state, name, operands, values, flags)

    def compute(self, state, name, operands, values, flags):
        outputs = [] if _ONLY_READS.match(name) else operands[-1:]
        if _OVERWRITES.match(name) or (name.startswith("imul") and len(operands) == 3):
            values = values[:-1]
        if name.startswith("mulx"):
            values, outputs = [values[0], state.get("dx")], operands[1:]
        elif _USES_RAX.match(name) and len(operands) < 2:
            values, outputs = [None], ["%rax", "%rdx"]
        elif name.startswith("xor") and operands[0] == operands[1]:
            values = []
        elif name == "popq":
            values, state["depth"] = [None], state["depth"] - 8
        elif name == "pushq":
            state["depth"] += 8
            outputs = ["(%rsp)"]
        inputs = [*values, *(flags if _READS_FLAGS.match(name) else [])]
        result = inputs[0] if name.startswith("mov") else _PUBLIC if all(inputs) else None
        for output in outputs:
            self.write(state, output, result)
        if _SETS_FLAGS.match(name) or (name == "shrq" and operands[0].startswith("$")):
            state["zero"] = state["carry"] = result
        elif name.startswith(("inc", "dec")):
            state["zero"] = result
        elif not _KEEPS_FLAGS.match(name):
            state["zero"], state["carry"] = (flag and result for flag in flags)


def leaks(listing, arities, trusts_words=False):
    """Return what breaks the rules in one routine's commented assembly, on any path through it.

    `arities` gives the number of parameters of each routine that it may call. With `trusts_words`,
    a whole 64-bit word that a scalar instruction reads from memory is public: a length or pointer.
    """
    routine, found = _Routine(listing, arities, trusts_words), set()
    starts = set(routine.labels.values())
    known, waiting = {}, [(0, {"depth": 0, **dict.fromkeys([*_ARGUMENTS, "sp"], _PUBLIC)})]
    while waiting:
        position, state = waiting.pop()
        if position in known:
            # Where paths meet, only what is public on all of them is public.
            before = known[position]
            assert before["depth"] == state["depth"]
            state = {k: v if v == state[k] else _PUBLIC for k, v in before.items() if state.get(k)}
            state = {k: v for k, v in state.items() if before[k]} | {"depth": before["depth"]}
            if state == before:
                continue
        known[position] = dict(state)
        for name, operands, comment in routine.code[position:]:
            for fault in routine.step(state, name, operands, comment):
                found.add(f"{fault}: {name} {', '.join(operands)}")
            position += 1
            if name.startswith("j") and operands[0] in routine.labels:
                waiting.append((routine.labels[operands[0]], dict(state)))
            if name in ("jmp", "retq"):
                break
            if position in starts:
                waiting.append((position, state))
                break
    return sorted(found)
