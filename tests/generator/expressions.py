"""Expressions of the kernel's own type, `T`, and conditions."""

from __future__ import annotations

from dataclasses import dataclass

from indices import Index, Place

from model import U32, Node, Thread, Value, derive, multiply


@dataclass(frozen=True)
class Expression(Node):
    def code(self) -> str:
        raise NotImplementedError

    def evaluate(self, thread: Thread) -> Value:
        raise NotImplementedError


@dataclass(frozen=True)
class Register(Expression):
    number: int

    def code(self) -> str:
        return f"v{self.number}"

    def evaluate(self, thread: Thread) -> Value:
        return thread.registers[self.number]


@dataclass(frozen=True)
class Load(Expression):
    place: Place

    def code(self) -> str:
        return f"(T){self.place.code()}"

    def evaluate(self, thread: Thread) -> Value:
        return self.place.read(thread)[0]


@dataclass(frozen=True)
class PaddedLoad(Expression):
    """A load at a ragged edge, beyond which it gives zero."""

    place: Place

    def code(self) -> str:
        tensor = self.place.tensor
        row = self.place.row.code()
        column = self.place.column.code()
        is_inside = f"{row} < {tensor.rows} && {column} < {tensor.columns}"
        return f"({is_inside} ? (T){tensor.name}[{row} * {tensor.columns} + {column}] : (T)0)"

    def evaluate(self, thread: Thread) -> Value:
        if self.place.row.evaluate(thread) >= self.place.tensor.rows:
            return Value(0)
        if self.place.column.evaluate(thread) >= self.place.tensor.columns:
            return Value(0)
        return self.place.read(thread)[0]


@dataclass(frozen=True)
class VectorLoad(Expression):
    """The sum of those parts of a vector that have a bit in `chosen`."""

    place: Place
    chosen: int

    def code(self) -> str:
        vector = self.place.tensor.scalar.vector(self.place.width)
        return f"sum_parts<T, {self.chosen:#b}>({self.place.code(vector)})"

    def evaluate(self, thread: Thread) -> Value:
        parts = self.place.read(thread)
        return thread.add(part for at, part in enumerate(parts) if self.chosen >> at & 1)


@dataclass(frozen=True)
class Sum(Expression):
    left: Expression
    right: Expression
    is_call: bool = False

    def code(self) -> str:
        if self.is_call:
            return f"called_sum<T>({self.left.code()}, {self.right.code()})"
        return f"({self.left.code()} + {self.right.code()})"

    def evaluate(self, thread: Thread) -> Value:
        return thread.add((self.left.evaluate(thread), self.right.evaluate(thread)))


@dataclass(frozen=True)
class Product(Expression):
    left: Expression
    right: Expression

    def code(self) -> str:
        return f"({self.left.code()} * {self.right.code()})"

    def evaluate(self, thread: Thread) -> Value:
        return multiply(thread.scalar, self.left.evaluate(thread), self.right.evaluate(thread))


@dataclass(frozen=True)
class Tripled(Expression):
    """An odd factor shifts no bit out of an integer."""

    operand: Expression

    def code(self) -> str:
        return f"(3 * {self.operand.code()})"

    def evaluate(self, thread: Thread) -> Value:
        return multiply(thread.scalar, Value(3), self.operand.evaluate(thread))


@dataclass(frozen=True)
class Maximum(Expression):
    left: Expression
    right: Expression

    def code(self) -> str:
        return f"max({self.left.code()}, {self.right.code()})"

    def evaluate(self, thread: Thread) -> Value:
        operands = (self.left.evaluate(thread), self.right.evaluate(thread))
        return derive(max(each.number for each in operands), operands)


@dataclass(frozen=True)
class Condition(Node):
    def code(self) -> str:
        raise NotImplementedError

    def evaluate(self, thread: Thread) -> Value:
        """1 or 0, with the inputs that a vote on it has."""
        raise NotImplementedError

    def holds(self, thread: Thread) -> bool:
        return bool(thread.steer(self.evaluate(thread)))


@dataclass(frozen=True)
class LaneTest(Condition):
    """Its lanes are known beforehand, so a collective under it has a constant mask."""

    lanes: int

    def code(self) -> str:
        is_prefix = self.lanes & (self.lanes + 1) == 0
        if is_prefix:
            return f"lane < {self.lanes.bit_length()}"
        return f"({self.lanes:#x}u >> lane & 1)"

    def evaluate(self, thread: Thread) -> Value:
        return Value(self.lanes >> thread.lane & 1)


@dataclass(frozen=True)
class IndexTest(Condition):
    index: Index
    modulus: int
    bound: int

    def code(self) -> str:
        return f"{self.index.code()} % {self.modulus} < {self.bound}"

    def evaluate(self, thread: Thread) -> Value:
        return Value(int(self.index.evaluate(thread) % self.modulus < self.bound))


@dataclass(frozen=True)
class DataTest(Condition):
    """It tests a remainder, since after `x == 6` the optimiser would put 6 in place of `x`."""

    operand: Expression
    modulus: int
    bound: int

    def code(self) -> str:
        return f"to_unsigned({self.operand.code()}) % {self.modulus} < {self.bound}"

    def evaluate(self, thread: Thread) -> Value:
        operand = self.operand.evaluate(thread)
        return derive(int(U32.fit(operand.number) % self.modulus < self.bound), [operand])


@dataclass(frozen=True)
class Choice(Expression):
    condition: Condition
    chosen: Expression
    otherwise: Expression

    def code(self) -> str:
        return f"({self.condition.code()} ? {self.chosen.code()} : {self.otherwise.code()})"

    def evaluate(self, thread: Thread) -> Value:
        arm = self.chosen if self.condition.holds(thread) else self.otherwise
        return arm.evaluate(thread)
