"""What a generated kernel is made of, and the machine on which its slices are worked out.

A kernel is a tree of nodes. Each node can print itself as CUDA, and can run itself here, where a
value carries the names of the input elements that flowed into it. The grid runs in lockstep, one
statement at a time, which gives the only possible answer because no kernel has a race.

The slice must not depend on the optimiser, so no node gives it anything to cancel. Numbers are
only added, multiplied and compared, never subtracted or masked, and each load in the source has
a tensor of its own. Floats hold small integers, so neither fusing nor order changes a sum.

Two things are still the optimiser's choice. It may drop a factor of padding, which so is an
`optional` input. And it may turn a branch into a `selp`, whose condition is part of a slice where
a branch's is not. So the inputs that steered the kernel are noted, and a slice may reach those,
and no others, by way of a condition.

A kernel may throw a sum away, as by assigning over it. So each sum is noted too, and a finding that
a part of one was dropped is checked against those that had no effect.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, fields, replace

WARP_SIZE = 32
FULL_MASK = "0xffffffffu"
PART_NAMES = "xyzw"

Inputs = frozenset[str]
NO_INPUTS: Inputs = frozenset()


class Inexact(Exception):
    """A float outgrew the integers that it holds exactly, so the kernel's value isn't known."""


@dataclass(frozen=True)
class Scalar:
    """A CUDA type. `stem` names its vectors, and `precision` is a float's significant bits."""

    name: str
    stem: str
    size: int
    precision: int = 0

    def vector(self, width: int) -> str:
        return self.name if width == 1 else f"{self.stem}{width}"

    def fit(self, number: int) -> int:
        if not self.precision:
            return number % (1 << 8 * self.size)
        if abs(number) > 1 << self.precision:
            raise Inexact
        return number


U8 = Scalar("unsigned char", "uchar", 1)
S8 = Scalar("signed char", "char", 1)
U16 = Scalar("unsigned short", "ushort", 2)
U32 = Scalar("unsigned", "uint", 4)
U64 = Scalar("unsigned long long", "ulonglong", 8)
HALF = Scalar("__half", "__half", 2, precision=11)
BFLOAT = Scalar("__nv_bfloat16", "__nv_bfloat16", 2, precision=8)
FLOAT = Scalar("float", "float", 4, precision=24)
DOUBLE = Scalar("double", "double", 8, precision=53)


@dataclass(frozen=True)
class Value:
    """A number and its slice. `optional` inputs are those that an optimiser may drop.

    `sums` are those that flowed into it, by their numbers in the grid's `Sums`.
    """

    number: int
    inputs: Inputs = NO_INPUTS
    optional: Inputs = NO_INPUTS
    sums: frozenset[int] = frozenset()


def derive(number: int, operands: Iterable[Value]) -> Value:
    """The result of an operation that uses all of its operands."""
    used = list(operands)
    inputs = NO_INPUTS.union(*(each.inputs for each in used))
    optional = NO_INPUTS.union(*(each.optional for each in used))
    sums = frozenset[int]().union(*(each.sums for each in used))
    return Value(number, inputs, optional, sums)


def add(scalar: Scalar, terms: Iterable[Value]) -> Value:
    used = list(terms)
    # Atomics add in any order, so every partial sum must be exact too.
    scalar.fit(sum(abs(each.number) for each in used))
    return derive(scalar.fit(sum(each.number for each in used)), used)


def multiply(scalar: Scalar, left: Value, right: Value) -> Value:
    product = derive(scalar.fit(left.number * right.number), (left, right))

    # Where a factor is padding, the optimiser may or may not see that the other is unused.
    if any(each.number == 0 and not each.inputs for each in (left, right)):
        return Value(0, NO_INPUTS, product.inputs | product.optional)
    return product


@dataclass(frozen=True)
class Tensor:
    """An input of vectors with `parts` parts. Its numbers run from 1 to `largest`."""

    number: int
    scalar: Scalar
    rows: int
    columns: int
    parts: int
    largest: int

    @property
    def name(self) -> str:
        return f"in{self.number}"

    def read(self, position: int) -> Value:
        """The scalar at a flat position. `input` in harness.cuh fills in the same numbers."""
        mixed = (position + 977 * self.number) * 2654435761 % (1 << 32)
        number = 1 + (mixed ^ mixed >> 15) % self.largest

        element, part = divmod(position, self.parts)
        row, column = divmod(element, self.columns)
        coords = f"{row},{column}" if self.rows > 1 else f"{column}"
        suffix = f".{PART_NAMES[part]}" if self.parts > 1 else ""
        return Value(number, frozenset([f"{self.name}[{coords}]{suffix}"]))


@dataclass(frozen=True)
class Word:
    """32 bits of packed data, with the inputs of each bit, lowest first."""

    bits: int
    inputs: tuple[Inputs, ...]


@dataclass
class Steering:
    """The inputs of all conditions and indices, and the indices by which each input was loaded."""

    inputs: set[str] = field(default_factory=set)
    gathers: dict[str, set[str]] = field(default_factory=dict)


@dataclass
class Sums:
    """The block and the inputs of each sum, and the numbers of those that had an effect."""

    made: list[tuple[int, Inputs]] = field(default_factory=list)
    used: set[int] = field(default_factory=set)

    def note(self, block: int, total: Value) -> Value:
        self.made.append((block, total.inputs | total.optional))
        return replace(total, sums=total.sums | {len(self.made) - 1})

    def use(self, value: Value) -> None:
        self.used.update(value.sums)

    def dropped(self, block: int) -> Iterator[Inputs]:
        """The inputs of each of a block's sums that had no effect."""
        for number, (maker, inputs) in enumerate(self.made):
            if maker == block and number not in self.used:
                yield inputs


@dataclass
class Thread:
    """`indices` holds its integer variables. `shared` is its block's; `steering` and `sums` are the
    grid's."""

    scalar: Scalar
    indices: dict[str, int]
    shared: dict[str, dict[int, Value | Word]]
    steering: Steering
    sums: Sums
    registers: dict[int, Value]
    has_exited: bool = False

    @property
    def lane(self) -> int:
        return self.indices["lane"]

    def steer(self, value: Value) -> int:
        """The number of a value that is used as a condition or an index."""
        self.steering.inputs.update(value.inputs, value.optional)
        self.sums.use(value)
        return value.number

    def add(self, terms: Iterable[Value]) -> Value:
        return self.sums.note(self.indices["b"], add(self.scalar, terms))

    def accumulate(self, register: int, term: Value) -> None:
        self.registers[register] = self.add((self.registers[register], term))


def group(threads: list[Thread], key: Callable[[Thread], object]) -> list[list[Thread]]:
    groups: dict[object, list[Thread]] = {}
    for thread in threads:
        groups.setdefault(key(thread), []).append(thread)
    return list(groups.values())


def by_block(threads: list[Thread]) -> list[list[Thread]]:
    return group(threads, lambda thread: thread.indices["b"])


def by_warp(threads: list[Thread]) -> list[list[Thread]]:
    return group(threads, lambda thread: (thread.indices["b"], thread.indices["warp"]))


@dataclass(frozen=True)
class Node:
    """A part of a kernel. Its children are those of its fields that hold nodes."""

    def children(self) -> Iterator[Node]:
        for member in fields(self):
            held = getattr(self, member.name)
            for each in held if isinstance(held, tuple) else (held,):
                if isinstance(each, Node):
                    yield each

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children():
            yield from child.walk()

    def undeclared(self) -> set[str]:
        """The variables that it uses, and that something around it must declare."""
        return {name for child in self.children() for name in child.undeclared()}


@dataclass(frozen=True)
class Statement(Node):
    def lines(self, mask: str) -> list[str]:
        """Its CUDA. `mask` is an expression for the lanes of the warp that get here."""
        raise NotImplementedError

    def run(self, threads: list[Thread]) -> None:
        """Runs it for the threads of the grid that get here."""
        raise NotImplementedError


Body = tuple[Statement, ...]


def body_lines(body: Body, mask: str) -> list[str]:
    return [line for statement in body for line in statement.lines(mask)]


def run_body(body: Body, threads: list[Thread]) -> None:
    for statement in body:
        statement.run([thread for thread in threads if not thread.has_exited])


def indent(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def braces(head: str, lines: list[str]) -> list[str]:
    return [f"{head} {{".lstrip(), *indent(lines), "}"]
