"""The choices that fit the compiler to one kind of hardware."""

from collections.abc import Callable
from typing import Any

from sm9.engines.compiler.field import Field
from sm9.engines.compiler.ir import Emitter
from sm9.engines.compiler.limbs.base import Limbs
from sm9.fields.prime import Q


class Backend:
    """A limb layer, with the routines written for it so far. It is for one thread at a time."""

    def __init__(
        self,
        name: str,
        limbs: Callable[[Emitter, int], Limbs],
        *,
        gpu: bool = False,
        target: Callable[["Backend"], Any] | None = None,
    ) -> None:
        self.name = name
        self.gpu = gpu
        """A GPU indexes its tables directly, as GAPS does; a CPU scans them under masks."""
        self.target = target
        """Makes the symbolic Fq12, if that is not twelve numbers of the limb layer."""
        self.emitter = Emitter(on_cpu=not gpu)
        self._limbs = limbs
        self._fields: dict[int, Field] = {}
        self.lanes = self.field(Q).limbs.lanes
        self.stored_size = self.field(Q).limbs.stored_size

    def field(self, p: int) -> Field:
        if p not in self._fields:
            self._fields[p] = Field(self._limbs(self.emitter, int(p)))
        return self._fields[p]
