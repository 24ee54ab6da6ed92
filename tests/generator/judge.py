"""Builds kernels, traces them, and compares each trace with the known slices."""

from __future__ import annotations

import re
import shlex
import sqlite3
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from kernel import WRITTEN, Kernel, Known, program_text

from model import Inputs, Steering, Value

# A generated kernel takes well under a second, so one that takes this long has hung.
LAUNCH_SECONDS = 30
NAMES_SHOWN = 6
GAP = "gap"
DROPPED_PART = re.compile(r"lacks \d+ of (?P<tensor>\w+)\[.* of block (?P<block>\d+),")

# Each input of an element, and whether it reaches the element by way of no condition. The optimiser
# may spell a choice as `x & -bit`. So a comparison counts as a condition whatever uses it, and so
# does a negation that an `and` uses, which no generated source has.
INPUTS_QUERY = """
    WITH RECURSIVE data(event) AS (
        SELECT event FROM elements WHERE element = :element
        UNION SELECT source FROM edges JOIN data USING (event) JOIN events USING (event)
        WHERE role IS NOT 'condition' AND coalesce(op, '') NOT LIKE 'setp.%'
            AND NOT (coalesce(op, '') LIKE 'and.%' AND EXISTS (
                SELECT 1 FROM events mask WHERE mask.event = source AND mask.op LIKE 'neg.%')))
    SELECT tensor, coords, part, event IN data FROM loads
    WHERE element = :element AND coalesce(space, '') NOT IN ('shared', 'local')
"""
GATHERS_QUERY = """
    SELECT tensor, coords, part, index_tensor, index_coords, index_part FROM gathers
    WHERE element = :element
"""


class BuildError(Exception):
    """nvcc refused a generated program, which is the generator's fault or the set-up's."""


@dataclass(frozen=True)
class Problem:
    """How a trace differs from what is known. Every `kind` but GAP is a wrong answer."""

    kind: str
    detail: str
    element: int | None = None

    def __str__(self) -> str:
        where = "" if self.element is None else f" out[{self.element}]:"
        return f"{self.kind}:{where} {self.detail}"


@dataclass(frozen=True)
class Verdict:
    """`problems` has wrong answers before gaps."""

    kernel: Kernel
    problems: list[Problem]


def list_names(names: Inputs) -> str:
    shown = " ".join(sorted(names)[:NAMES_SHOWN])
    return shown if len(names) <= NAMES_SHOWN else f"{shown} and {len(names) - NAMES_SHOWN} more"


def input_name(tensor: str, coords: str, part: str | None) -> str:
    return f"{tensor}[{coords}].{part}" if part else f"{tensor}[{coords}]"


def lost_gathers(
    trace: sqlite3.Connection, element: int, known: Value, steering: Steering
) -> Inputs:
    """The gathered inputs from which the trace doesn't lead to an index that picked them."""
    lost = set(known.inputs & steering.gathers.keys())
    for row in trace.execute(GATHERS_QUERY, {"element": element}):
        name = input_name(*row[:3])
        if input_name(*row[3:]) in steering.gathers.get(name, ()):
            lost.discard(name)
    return frozenset(lost)


def check_inputs(
    trace: sqlite3.Connection, element: int, known: Value, steering: Steering
) -> tuple[Inputs, Inputs]:
    """The inputs that the trace shouldn't have, and those that it lacks."""
    found = set()
    extra = set()
    for tensor, coords, part, is_data in trace.execute(INPUTS_QUERY, {"element": element}):
        name = input_name(tensor, coords, part)
        found.add(name)

        belongs = tensor in WRITTEN or name in known.inputs or name in known.optional
        if not belongs and (is_data or name not in steering.inputs):
            extra.add(name)
    return frozenset(extra), known.inputs - found


def check_element(
    trace: sqlite3.Connection, at: int, known: Value, steering: Steering
) -> Iterator[Problem]:
    query = "SELECT element, value, bits, complete, reproduced, gap FROM elements WHERE coords = ?"
    row = trace.execute(query, (str(at),)).fetchone()
    if not row:
        yield Problem("untraced", "the trace lacks it", at)
        return
    element, value, bits, is_complete, is_reproduced, gap = row

    # SQLite has no unsigned 64-bit integer, so only `bits` holds a large one exactly.
    is_large = known.number >= 1 << 63
    if (bits % (1 << 64) if is_large else value) != known.number:
        yield Problem("value", f"{value}, not {known.number}", at)
    elif not is_reproduced:
        yield Problem("unreproduced", "the program's own launch gave other bits", at)

    # A gap excuses inputs that are missing, but not those that don't belong.
    extra, missing = check_inputs(trace, element, known, steering)
    lost = lost_gathers(trace, element, known, steering)
    if extra:
        yield Problem("extra", list_names(extra), at)
    if not is_complete:
        yield Problem(GAP if gap else "unnamed-gap", gap or "incomplete, with no reason", at)
    elif missing:
        yield Problem("missing", list_names(missing), at)
    elif lost:
        yield Problem("lost-gather", list_names(lost), at)


def is_true_finding(kind: str, message: str, known: Known) -> bool:
    """A kernel's only fault can be that a block throws away a sum of several of a tensor's inputs.

    Their number isn't checked, since a finding also counts values that were packed with them.
    """
    claim = DROPPED_PART.search(message)
    if kind != "dropped-value" or not claim:
        return False

    prefix = claim["tensor"] + "["
    return any(
        sum(name.startswith(prefix) for name in inputs) > 1
        for inputs in known.sums.dropped(int(claim["block"]))
    )


def check_trace(path: Path, known: Known) -> list[Problem]:
    with closing(sqlite3.connect(path)) as trace:
        findings = trace.execute("SELECT kind, message FROM findings")
        problems = [
            Problem(f"false-{kind}", message)
            for kind, message in findings
            if not is_true_finding(kind, message, known)
        ]
        for at, value in known.slices.items():
            problems += check_element(trace, at, value, known.steering)
    return sorted(problems, key=lambda problem: problem.kind == GAP)


def execute(command: list[str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )


@dataclass(frozen=True)
class Judge:
    tigertail: str
    nvcc: str
    backend: str
    arch: str

    def build(self, kernels: list[Kernel], program: Path) -> None:
        source = program.with_suffix(".cu")
        source.write_text(program_text(kernels))
        level = [] if kernels[0].is_optimised else ["--no-opt"]
        flags = shlex.split(execute([self.tigertail, "flags", *level]).stdout)

        # The CPU backend needs only PTX, which spares the time of ptxas.
        arch = self.arch.replace("sm_", "compute_") if self.backend == "cpu" else self.arch
        nvcc = ["env", "LD_PRELOAD=", self.nvcc]  # a sanitizer's library crashes it
        built = execute([*nvcc, *flags, f"-arch={arch}", "-w", str(source), "-o", str(program)])
        if built.returncode:
            seeds = " ".join(str(kernel.seed) for kernel in kernels)
            raise BuildError(f"nvcc refused the kernels of seeds {seeds}:\n{built.stderr}")

    def run_command(self, kernel: Kernel) -> list[str]:
        elements = [word for at in kernel.known.slices for word in ("--trace-elem", str(at))]
        return [self.tigertail, "run", "--backend", self.backend, "-f", *elements]

    def judge_one(self, kernel: Kernel, program: Path, number: int) -> Verdict:
        trace = program.with_name(f"{number}.db")
        options = ["--timeout", str(LAUNCH_SECONDS), "-o", str(trace)]
        ran = execute([*self.run_command(kernel), *options, "--", str(program), str(number)])

        problems = check_trace(trace, kernel.known) if trace.exists() else []
        if ran.returncode or not trace.exists():
            said = ran.stderr.strip().partition("\n")[0]
            problems.insert(0, Problem("failed", f"exit status {ran.returncode}: {said}"))
        return Verdict(kernel, problems)

    def judge(self, kernels: list[Kernel]) -> Iterator[Verdict]:
        """Builds kernels of one optimisation level as one program, and traces each on demand."""
        if not kernels:
            return
        with tempfile.TemporaryDirectory(prefix="tigertail-generated-") as folder:
            program = Path(folder, "kernels")
            self.build(kernels, program)
            for number, kernel in enumerate(kernels):
                yield self.judge_one(kernel, program, number)

    def save(self, verdict: Verdict, path: Path) -> str:
        """Writes a kernel as a program of its own, and gives the command that traces it."""
        kernel = verdict.kernel
        level = [] if kernel.is_optimised else ["--no-opt"]
        options = ["--arch", self.arch, *level, str(path)]
        command = shlex.join([*self.run_command(kernel), *options])

        notes = [command, *map(str, verdict.problems)]
        for at, value in kernel.known.slices.items():
            notes.append(f"out[{at}] is {value.number}, from {' '.join(sorted(value.inputs))}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"// {note}\n" for note in notes) + program_text([kernel]))
        return command
