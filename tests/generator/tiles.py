"""Arrays in shared memory, which a whole block fills and then reads between two barriers."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass

from expressions import Condition, Expression
from indices import Index, Place
from packed import Field, Packed, unpack
from warps import REDUCTIONS

from model import (
    Body,
    Node,
    Statement,
    Thread,
    Value,
    Word,
    body_lines,
    braces,
    by_block,
    derive,
    run_body,
)

# The variable of the loop in which a block's threads share out the slots of a tile.
SLOT = "slot"


def share_out_code(count: int, lines: list[str]) -> list[str]:
    return braces(f"for (int {SLOT} = t; {SLOT} < {count}; {SLOT} += THREADS)", lines)


def share_out(count: int, block: list[Thread]) -> Iterator[tuple[int, Thread]]:
    for slot in range(count):
        thread = block[slot % len(block)]
        thread.indices[SLOT] = slot
        yield slot, thread


@dataclass(frozen=True)
class Atomics(Node):
    """Each thread that passes a test combines a value into one of some bins, which start at 0."""

    operation: str
    condition: Condition
    bin: Index
    value: Expression

    def code(self, array: str, size: int, scope: str = "") -> str:
        function = f"atomic{self.operation.title()}{scope}"
        call = f"{function}(&{array}[{self.bin.code()} % {size}], {self.value.code()})"
        return f"if ({self.condition.code()}) {call};"

    def bins(self, size: int, threads: list[Thread]) -> dict[int, Value]:
        """The bins that some thread reached."""
        operands: dict[int, list[Value]] = {}
        for thread in threads:
            if self.condition.holds(thread):
                reached = operands.setdefault(self.bin.evaluate(thread) % size, [])
                reached.append(self.value.evaluate(thread))
        return {at: self.combine(threads[0], each) for at, each in operands.items()}

    def combine(self, thread: Thread, operands: list[Value]) -> Value:
        if self.operation == "add":
            return thread.add(operands)
        numbers = [each.number for each in operands]
        return derive(functools.reduce(REDUCTIONS[self.operation], numbers), operands)


@dataclass(frozen=True)
class Fill(Node):
    def type_name(self) -> str:
        return "T"

    def undeclared(self) -> set[str]:
        return super().undeclared() - {SLOT}

    def lines(self, tile: str, size: int) -> list[str]:
        raise NotImplementedError

    def contents(self, size: int, block: list[Thread]) -> dict[int, Value | Word]:
        raise NotImplementedError


@dataclass(frozen=True)
class ScalarFill(Fill):
    """`stride` has no factor in common with the size, so each slot is stored once."""

    value: Expression | Packed
    stride: int

    def type_name(self) -> str:
        return "unsigned" if isinstance(self.value, Packed) else "T"

    def lines(self, tile: str, size: int) -> list[str]:
        store = f"{tile}[{SLOT} * {self.stride} % {size}] = {self.value.code()};"
        return share_out_code(size, [store])

    def contents(self, size: int, block: list[Thread]) -> dict[int, Value | Word]:
        return {
            slot * self.stride % size: self.value.evaluate(thread)
            for slot, thread in share_out(size, block)
        }


@dataclass(frozen=True)
class VectorFill(Fill):
    place: Place

    def lines(self, tile: str, size: int) -> list[str]:
        vector = self.place.tensor.scalar.vector(self.place.width)
        store = f"(({vector} *){tile})[{SLOT}] = {self.place.code(vector)};"
        return share_out_code(size // self.place.width, [store])

    def contents(self, size: int, block: list[Thread]) -> dict[int, Value | Word]:
        slots = share_out(size // self.place.width, block)
        return dict(enumerate(part for _, thread in slots for part in self.place.read(thread)))


@dataclass(frozen=True)
class AtomicFill(Fill):
    atomics: Atomics
    scope: str

    def lines(self, tile: str, size: int) -> list[str]:
        clearing = share_out_code(size, [f"{tile}[{SLOT}] = 0;"])
        return [*clearing, "__syncthreads();", self.atomics.code(tile, size, self.scope)]

    def contents(self, size: int, block: list[Thread]) -> dict[int, Value | Word]:
        bins = self.atomics.bins(size, block)
        return {at: bins.get(at, Value(0)) for at in range(size)}


@dataclass(frozen=True)
class TreeFill(Fill):
    """A reduction in place, which halves the tile `levels` times."""

    value: Expression
    levels: int

    def halves(self, size: int) -> list[int]:
        return [size >> level for level in range(1, self.levels + 1)]

    def lines(self, tile: str, size: int) -> list[str]:
        step = f"{tile}[{SLOT}] += {tile}[{SLOT} + half];"
        level = [
            "__syncthreads();",
            f"for (int {SLOT} = t; {SLOT} < half; {SLOT} += THREADS) {step}",
        ]
        head = f"for (int half = {size // 2}; half > {size >> self.levels + 1}; half /= 2)"
        filling = share_out_code(size, [f"{tile}[{SLOT}] = {self.value.code()};"])
        return filling + braces(head, level)

    def contents(self, size: int, block: list[Thread]) -> dict[int, Value | Word]:
        values = [self.value.evaluate(thread) for _, thread in share_out(size, block)]
        for half in self.halves(size):
            for at in range(half):
                values[at] = block[0].add((values[at], values[at + half]))
        return dict(enumerate(values))


@dataclass(frozen=True)
class Tile(Statement):
    name: str
    size: int
    fill: Fill
    body: Body

    def undeclared(self) -> set[str]:
        return super().undeclared() - {self.name}

    def lines(self, mask: str) -> list[str]:
        return [
            f"__shared__ __align__(16) {self.fill.type_name()} {self.name}[{self.size}];",
            *self.fill.lines(self.name, self.size),
            "__syncthreads();",
            *body_lines(self.body, mask),
            "__syncthreads();",
        ]

    def run(self, threads: list[Thread]) -> None:
        for block in by_block(threads):
            block[0].shared[self.name] = self.fill.contents(self.size, block)
        run_body(self.body, threads)


@dataclass(frozen=True)
class TileRead(Expression):
    """A tile of words is read by way of a field."""

    tile: str
    size: int
    index: Index
    field: Field | None

    def undeclared(self) -> set[str]:
        return super().undeclared() | {self.tile}

    def code(self) -> str:
        slot = f"{self.tile}[{self.index.code()} % {self.size}]"
        return self.field.code(slot) if self.field else slot

    def evaluate(self, thread: Thread) -> Value:
        held = thread.shared[self.tile][self.index.evaluate(thread) % self.size]
        return unpack(held, self.field, thread)
