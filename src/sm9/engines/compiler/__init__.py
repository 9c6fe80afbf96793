"""A small compiler from the library's own formulas to LLVM IR.

    programs   what a kernel computes, in the algorithms of `curves` and `pairing`
    sliced     GT with one element across the lanes of a vector, for single calls on IFMA
    groups     those algorithms' group operations, as subroutine calls
    lookup     table entries, fetched under masks
    field      symbolic field elements, which put off reductions, and formulas as subroutines
    integers   symbolic integers, for recoding and hashing
    limbs      how a number is stored and multiplied: the only layer that differs by hardware
    ir         functions, stack slots and loops, as text

Bytes of any length have programs of their own, on the words and vectors of `vector_ir`:
`sm4_programs` (with `sm4_rounds` and `ghash`) and `sm3_programs`. They branch on lengths alone.

The compiler runs a formula once on symbolic values and records what happens, so a kernel is
straight-line code that cannot branch on its data. On a CPU no address depends on the data either,
except in the programs for public scalars. Nothing here imports llvmlite.
"""
