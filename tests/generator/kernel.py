"""A whole kernel: how it stores its output, its known slices, and the program that launches it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from control import Exit
from indices import Place
from tiles import Atomics

from model import (
    BFLOAT,
    FULL_MASK,
    HALF,
    WARP_SIZE,
    Body,
    Inexact,
    Node,
    Scalar,
    Steering,
    Sums,
    Tensor,
    Thread,
    Value,
    Word,
    add,
    body_lines,
    braces,
    group,
    run_body,
)

REGISTERS = 3
THREAD_VARIABLES = ("t", "lane", "warp", "b", "g")
# The tensors that a kernel writes. Loads of them are steps of a slice, and not its inputs.
WRITTEN = ("out", "scratch")
HEADERS = {HALF: "cuda_fp16.h", BFLOAT: "cuda_bf16.h"}
TOTAL = " + ".join(f"v{number}" for number in range(REGISTERS))


def total(thread: Thread) -> Value:
    return thread.add(thread.registers.values())


@dataclass(frozen=True)
class Output(Node):
    def lines(self) -> list[str]:
        raise NotImplementedError

    def stored(self, threads: list[Thread]) -> dict[int, Value]:
        """The elements of `out` that are written, given the threads that haven't exited."""
        raise NotImplementedError


@dataclass(frozen=True)
class Store(Output):
    def lines(self) -> list[str]:
        return [f"out[g] = {TOTAL};"]

    def stored(self, threads: list[Thread]) -> dict[int, Value]:
        return {thread.indices["g"]: total(thread) for thread in threads}


@dataclass(frozen=True)
class VectorStore(Output):
    """Stores the total, and then single registers, as the parts of one vector."""

    vector: str
    width: int

    def lines(self) -> list[str]:
        parts = ", ".join([TOTAL, *(f"v{number}" for number in range(self.width - 1))])
        return [f"(({self.vector} *)out)[g] = make_{self.vector}({parts});"]

    def stored(self, threads: list[Thread]) -> dict[int, Value]:
        elements: dict[int, Value] = {}
        for thread in threads:
            parts = [total(thread), *thread.registers.values()][: self.width]
            elements.update(enumerate(parts, thread.indices["g"] * self.width))
        return elements


@dataclass(frozen=True)
class AtomicStore(Output):
    atomics: Atomics
    size: int

    def lines(self) -> list[str]:
        return [self.atomics.code("out", self.size)]

    def stored(self, threads: list[Thread]) -> dict[int, Value]:
        return self.atomics.bins(self.size, threads)


@dataclass(frozen=True)
class LastBlockSum(Output):
    """Blocks hand their totals to the one that finishes last, with fences and a counter."""

    def lines(self) -> list[str]:
        arrival = [
            "__threadfence();",
            "is_last = atomicAdd(arrivals, 1) == BLOCKS - 1;",
            "__threadfence();",
        ]
        summing = [
            "T sum = 0;",
            "for (int from = 0; from < BLOCKS; from++) sum += scratch[from * THREADS + t];",
            "out[t] = sum;",
        ]
        return [
            "__shared__ bool is_last;",
            f"scratch[g] = {TOTAL};",
            "__syncthreads();",
            *braces("if (t == 0)", arrival),
            "__syncthreads();",
            *braces("if (is_last)", summing),
        ]

    def stored(self, threads: list[Thread]) -> dict[int, Value]:
        columns = group(threads, lambda thread: thread.indices["t"])
        return {each[0].indices["t"]: add(each[0].scalar, map(total, each)) for each in columns}


@dataclass(frozen=True)
class Known:
    """The elements to trace, of which there are none if a float would round."""

    slices: dict[int, Value]
    steering: Steering
    sums: Sums


@dataclass(frozen=True)
class Kernel(Node):
    """`picks` are the elements to trace, or the nearest after them that are written."""

    seed: int
    is_optimised: bool
    scalar: Scalar
    blocks: int
    block_shape: tuple[int, int]
    is_restrict: bool
    body: Body
    output: Output
    picks: tuple[int, ...]

    @property
    def threads(self) -> int:
        return self.block_shape[0] * self.block_shape[1]

    def tensors(self) -> list[Tensor]:
        found = {node.tensor for node in self.walk() if isinstance(node, Place)}
        return sorted(found, key=lambda tensor: tensor.number)

    def start_threads(self, steering: Steering, sums: Sums) -> list[Thread]:
        threads: list[Thread] = []
        for block in range(self.blocks):
            shared: dict[str, dict[int, Value | Word]] = {}
            for t in range(self.threads):
                warp, lane = divmod(t, WARP_SIZE)
                indices = {"t": t, "lane": lane, "warp": warp, "b": block, "g": len(threads)}
                registers = {number: Value(1) for number in range(REGISTERS)}
                threads.append(Thread(self.scalar, indices, shared, steering, sums, registers))
        return threads

    @cached_property
    def known(self) -> Known:
        steering = Steering()
        sums = Sums()
        threads = self.start_threads(steering, sums)
        try:
            run_body(self.body, threads)
            stored = self.output.stored([thread for thread in threads if not thread.has_exited])
        except Inexact:
            stored = {}
        if not stored:
            return Known({}, steering, sums)

        for value in stored.values():
            sums.use(value)
        end = max(stored) + 1
        chosen = {min(at for at in stored if at >= pick % end) for pick in self.picks}
        return Known({at: stored[at] for at in sorted(chosen)}, steering, sums)

    def device_lines(self) -> list[str]:
        qualifier = "__restrict__ " if self.is_restrict else ""
        parameters = ["T *out", "T *scratch", "unsigned *arrivals"]
        lines = ["TT_TRACE(out, OUTPUTS);", "TT_INPUT(scratch, OUTPUTS);"]
        for each in self.tensors():
            parameters.append(f"const {each.scalar.vector(each.parts)} *{qualifier}{each.name}")
            extents = f"{each.rows}, {each.columns}" if each.rows > 1 else each.columns
            lines.append(f"TT_INPUT({each.name}, {extents});")

        lines += [
            "const int t = threadIdx.y * blockDim.x + threadIdx.x, lane = t % 32, warp = t / 32;",
            "const int b = blockIdx.x, g = b * THREADS + t;",
            "T " + ", ".join(f"v{number} = 1" for number in range(REGISTERS)) + ";",
        ]
        mask = FULL_MASK
        if self.threads % WARP_SIZE or any(isinstance(each, Exit) for each in self.body):
            mask = "alive"
            lines.append("unsigned alive = lanes_of_warp(warp, THREADS);")

        lines += body_lines(self.body, mask) + self.output.lines()
        return braces(f"__global__ void kernel({', '.join(parameters)})", lines)

    def host_lines(self) -> list[str]:
        arguments = ["zeros<T>(OUTPUTS)", "zeros<T>(OUTPUTS)", "zeros<unsigned>(1)"]
        for each in self.tensors():
            types = f"{each.scalar.name}, {each.scalar.vector(each.parts)}"
            count = each.rows * each.columns * each.parts
            arguments.append(f"input<{types}>({each.number}, {count}, {each.largest})")
        launch = f"kernel<<<BLOCKS, dim3{self.block_shape}>>>({', '.join(arguments)});"
        return braces("void launch()", [launch])

    def lines(self) -> list[str]:
        return [
            f"typedef {self.scalar.name} T;",
            f"const int BLOCKS = {self.blocks}, THREADS = {self.threads};",
            "const int OUTPUTS = 4 * BLOCKS * THREADS;",
            *self.device_lines(),
            *self.host_lines(),
        ]


def program_text(kernels: list[Kernel]) -> str:
    """A program that launches the kernel that its argument numbers, by default the first."""
    scalars = {tensor.scalar for kernel in kernels for tensor in kernel.tensors()}
    lines = [f"#include <{header}>" for scalar, header in HEADERS.items() if scalar in scalars]
    lines.append(Path(__file__).with_name("harness.cuh").read_text())

    for number, kernel in enumerate(kernels):
        lines += [f"namespace k{number} {{ // from seed {kernel.seed}", *kernel.lines(), "}", ""]

    launches = ", ".join(f"k{number}::launch" for number in range(len(kernels)))
    main = [
        f"void (*const launches[])() = {{{launches}}};",
        "launches[argc > 1 ? atoi(argv[1]) : 0]();",
        "return cudaGetLastError() != cudaSuccess || cudaDeviceSynchronize() != cudaSuccess;",
    ]
    return "\n".join([*lines, *braces("int main(int argc, char **argv)", main), ""])
