"""Packed data: words whose bits are followed one by one, and pairs of halves.

A word is only rearranged, masked by constants and merged, so each bit has known inputs however
the optimiser spells that. It becomes a number by a `Field`, or by `dp4a`.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from expressions import Expression
from indices import Index, Place

from model import DOUBLE, NO_INPUTS, Inputs, Node, Thread, Value, Word, add, multiply

WORD_BITS = 32
Bit = tuple[int, Inputs]
ZERO: Bit = (0, NO_INPUTS)
ONE: Bit = (1, NO_INPUTS)


def split(word: Word) -> list[Bit]:
    return [(word.bits >> at & 1, inputs) for at, inputs in enumerate(word.inputs)]


def join(bits: Iterable[Bit]) -> Word:
    """The word of the first 32 bits, which are padded with zeros."""
    kept = [*bits, *[ZERO] * WORD_BITS][:WORD_BITS]
    number = sum(bit << at for at, (bit, _) in enumerate(kept))
    return Word(number, tuple(inputs for _, inputs in kept))


def to_value(bits: list[Bit], is_signed: bool) -> Value:
    number = sum(bit << at for at, (bit, _) in enumerate(bits))
    if is_signed and bits[-1][0]:
        number -= 1 << len(bits)
    return Value(number, NO_INPUTS.union(*(inputs for _, inputs in bits)))


@dataclass(frozen=True)
class Packed(Node):
    """An expression of type `unsigned`."""

    def code(self) -> str:
        raise NotImplementedError

    def evaluate(self, thread: Thread) -> Word:
        raise NotImplementedError

    def bits(self, thread: Thread) -> list[Bit]:
        return split(self.evaluate(thread))


@dataclass(frozen=True)
class WordLoad(Packed):
    """Several narrow elements, loaded as one word."""

    place: Place

    def code(self) -> str:
        return self.place.code("unsigned")

    def evaluate(self, thread: Thread) -> Word:
        width = WORD_BITS // self.place.width
        parts = self.place.read(thread)
        return join((part.number >> at & 1, part.inputs) for part in parts for at in range(width))


@dataclass(frozen=True)
class Shift(Packed):
    """`direction` is left, right, signed or rotate."""

    word: Packed
    direction: str
    amount: Index

    def code(self) -> str:
        word = self.word.code()
        amount = f"{self.amount.code()} % {WORD_BITS}"
        return {
            "left": f"({word} << {amount})",
            "right": f"({word} >> {amount})",
            "signed": f"(unsigned)((int){word} >> {amount})",
            "rotate": f"rotate_right({word}, {amount})",
        }[self.direction]

    def evaluate(self, thread: Thread) -> Word:
        bits = self.word.bits(thread)
        amount = self.amount.evaluate(thread) % WORD_BITS
        if self.direction == "left":
            return join([ZERO] * amount + bits)

        above = {"right": [], "signed": [bits[-1]] * amount, "rotate": bits}[self.direction]
        return join(bits[amount:] + above)


@dataclass(frozen=True)
class Mask(Packed):
    word: Packed
    symbol: str
    constant: int

    def code(self) -> str:
        return f"({self.word.code()} {self.symbol} {self.constant:#x}u)"

    def evaluate(self, thread: Thread) -> Word:
        bits = self.word.bits(thread)
        for at, (bit, inputs) in enumerate(bits):
            is_set = self.constant >> at & 1
            if self.symbol == "&" and not is_set:
                bits[at] = ZERO
            elif self.symbol == "|" and is_set:
                bits[at] = ONE
            elif self.symbol == "^":
                bits[at] = (bit ^ is_set, inputs)
        return join(bits)


@dataclass(frozen=True)
class ExclusiveOr(Packed):
    left: Packed
    right: Packed

    def code(self) -> str:
        return f"({self.left.code()} ^ {self.right.code()})"

    def evaluate(self, thread: Thread) -> Word:
        left = self.left.evaluate(thread)
        right = self.right.evaluate(thread)
        inputs = tuple(left.inputs[at] | right.inputs[at] for at in range(WORD_BITS))
        return Word(left.bits ^ right.bits, inputs)


@dataclass(frozen=True)
class Merge(Packed):
    """The bits of `left` where the constant has ones, and elsewhere those of `right`."""

    left: Packed
    right: Packed
    constant: int
    is_lop3: bool

    def code(self) -> str:
        left = self.left.code()
        right = self.right.code()
        if self.is_lop3:
            return f"merge_by_lop3<{self.constant:#x}u>({left}, {right})"
        return f"({left} & {self.constant:#x}u | {right} & ~{self.constant:#x}u)"

    def evaluate(self, thread: Thread) -> Word:
        sides = (self.right.bits(thread), self.left.bits(thread))
        return join(sides[self.constant >> at & 1][at] for at in range(WORD_BITS))


@dataclass(frozen=True)
class BytePermute(Packed):
    left: Packed
    right: Packed
    selector: int

    def code(self) -> str:
        return f"__byte_perm({self.left.code()}, {self.right.code()}, {self.selector:#06x})"

    def evaluate(self, thread: Thread) -> Word:
        both = self.left.bits(thread) + self.right.bits(thread)
        chosen = [self.selector >> 4 * at & 7 for at in range(4)]
        return join(bit for byte in chosen for bit in both[8 * byte : 8 * byte + 8])


@dataclass(frozen=True)
class Field(Node):
    """Makes a number of the `position`th group of `width` bits of a word."""

    position: Index
    width: int
    is_signed: bool
    is_bfe: bool

    def code(self, word: str) -> str:
        start = f"{self.position.code()} % {WORD_BITS // self.width} * {self.width}"
        if self.is_bfe:
            function = "signed_bfe" if self.is_signed else "unsigned_bfe"
            return f"(T){function}({word}, {start}, {self.width})"
        if self.is_signed:
            spare = WORD_BITS - self.width
            return f"(T)((int)({word} << ({spare} - {start})) >> {spare})"
        return f"(T)({word} >> {start} & {(1 << self.width) - 1:#x}u)"

    def extract(self, word: Word, thread: Thread) -> Value:
        start = self.position.evaluate(thread) % (WORD_BITS // self.width) * self.width
        value = to_value(split(word)[start : start + self.width], self.is_signed)
        return Value(thread.scalar.fit(value.number), value.inputs)


@dataclass(frozen=True)
class Unpack(Expression):
    word: Packed
    field: Field

    def code(self) -> str:
        return self.field.code(self.word.code())

    def evaluate(self, thread: Thread) -> Value:
        return self.field.extract(self.word.evaluate(thread), thread)


@dataclass(frozen=True)
class DotProduct(Expression):
    left: Packed
    right: Packed
    is_signed: bool

    def code(self) -> str:
        cast = "(int)" if self.is_signed else "(unsigned)"
        return f"(T)__dp4a({cast}{self.left.code()}, {cast}{self.right.code()}, {cast}0)"

    def evaluate(self, thread: Thread) -> Value:
        sides = (self.left.bits(thread), self.right.bits(thread))
        products = []
        for at in range(0, WORD_BITS, 8):
            left, right = (to_value(bits[at : at + 8], self.is_signed) for bits in sides)
            products.append(multiply(DOUBLE, left, right))
        return thread.add(products)


@dataclass(frozen=True)
class HalfPairs(Expression):
    """One half of `a * b + c`, on pairs of halves or bfloat16s. `b` may be swapped first."""

    a: Place
    b: Place
    c: Place
    is_swapped: bool
    is_fused: bool
    half: int

    def code(self) -> str:
        a, b, c = (each.code(each.tensor.scalar.vector(2)) for each in (self.a, self.b, self.c))
        if self.is_swapped:
            b = f"__lowhigh2highlow({b})"
        pair = f"__hfma2({a}, {b}, {c})" if self.is_fused else f"__hadd2(__hmul2({a}, {b}), {c})"
        return f"(T)__{('low', 'high')[self.half]}2float({pair})"

    def evaluate(self, thread: Thread) -> Value:
        scalar = self.a.tensor.scalar
        a = self.a.read(thread)[self.half]
        b = self.b.read(thread)[self.half ^ self.is_swapped]
        c = self.c.read(thread)[self.half]
        return add(scalar, (multiply(scalar, a, b), c))


@dataclass(frozen=True)
class Payload(Node):
    """What one thread hands to another: a number, or a word of which the other takes a field."""

    sent: Expression | Packed
    field: Field | None = None

    @property
    def type_name(self) -> str:
        return "unsigned" if self.field else "T"

    def received_code(self, variable: str) -> str:
        return self.field.code(variable) if self.field else variable

    def receive(self, sent: Value | Word, thread: Thread) -> Value:
        return unpack(sent, self.field, thread)


def unpack(held: Value | Word, field: Field | None, thread: Thread) -> Value:
    if isinstance(held, Value):
        return held
    assert field
    return field.extract(held, thread)
