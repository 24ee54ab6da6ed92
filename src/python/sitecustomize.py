"""Makes the kernels that a Python program compiles as it runs traceable.

`tigertail run` puts this folder on PYTHONPATH, so Python imports this file at start-up. It adds
tigertail's flags to CuPy's raw kernels and to PyTorch's extensions, and does nothing unless the
program imports one of those.
"""

from __future__ import annotations

import hashlib
import importlib.abc
import importlib.machinery
import importlib.util
import os
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

FLAGS = ("-DTIGERTAIL", "-I" + os.environ.get("TIGERTAIL_INCLUDE", "."), "-lineinfo")


def place_of(source: str) -> tuple[str, int]:
    """The file and line where a kernel's text is: in a calling script, or else in a copy."""
    for frame in reversed(traceback.extract_stack()):
        try:
            with open(frame.filename, encoding="utf-8", errors="replace") as file:
                before, found, _ = file.read().partition(source)
        except OSError:
            continue
        if found:
            return os.path.abspath(frame.filename), before.count("\n") + 1
    name = f"kernel_{hashlib.sha256(source.encode()).hexdigest()[:8]}.cu"
    path = os.path.join(os.environ["TIGERTAIL_RUN"], name)
    with open(path, "w", encoding="utf-8") as copy:
        copy.write(source)
    return path, 1


def adapt_cupy(compiler: Any) -> None:
    """Has CuPy keep the PTX of the user's kernels, with lines that point into the script."""
    compile_source = compiler._compile_with_cache_cuda
    choose_target = compiler._get_arch_for_options_for_nvrtc
    state = threading.local()

    def choose_ptx(arch: str | None = None) -> Any:
        option, method = choose_target(arch)
        if getattr(state, "keeps_ptx", False):
            return option.replace("sm_", "compute_"), "ptx"
        return option, method

    def compile_traceably(source: str, options: Any, *rest: Any, **named: Any) -> Any:
        if "cupy/carray.cuh" in source or named.get("to_ltoir"):  # one of CuPy's own
            return compile_source(source, options, *rest, **named)
        path, line = place_of(source)
        quoted = path.replace("\\", "\\\\").replace('"', '\\"')
        added = tuple(flag for flag in FLAGS if flag not in options)
        state.keeps_ptx = True
        try:
            placed = f'#line {line} "{quoted}"\n{source}'
            return compile_source(placed, tuple(options) + added, *rest, **named)
        finally:
            state.keeps_ptx = False

    compiler._get_arch_for_options_for_nvrtc = choose_ptx
    compiler._compile_with_cache_cuda = compile_traceably


def adapt_torch(extensions: Any) -> None:
    """Adds the flags that an extension's build lacks. One that has them all is not rebuilt."""
    architecture_flags = extensions._get_cuda_arch_flags

    def traceable_flags(given: list[str] | None = None) -> list[str]:
        flags: list[str] = architecture_flags(given)
        if flags and not any("code=compute_" in flag for flag in flags):
            flags.append(flags[-1].replace("code=sm_", "code=compute_"))
        if "-DTIGERTAIL" in (given or []) and "-lineinfo" in (given or []):
            return flags
        return [*flags, FLAGS[0], f'"{FLAGS[1]}"', FLAGS[2], "-Xcompiler=-g1"]

    extensions._get_cuda_arch_flags = traceable_flags


ADAPTERS: dict[str, Callable[[Any], None]] = {
    "cupy.cuda.compiler": adapt_cupy,
    "torch.utils.cpp_extension": adapt_torch,
}


class Adapter(importlib.abc.MetaPathFinder):
    """Adapts each of those modules just after it is first run."""

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if fullname not in ADAPTERS:
            return None
        spec = importlib.machinery.PathFinder.find_spec(fullname, path, target)
        if spec is None or spec.loader is None:
            return None
        loader: Any = spec.loader
        run = loader.exec_module

        def run_and_adapt(module: ModuleType) -> None:
            run(module)
            try:
                ADAPTERS[fullname](module)
            except AttributeError:
                print(
                    f"tigertail: can't add flags to this version of {fullname}; "
                    f"build the kernel with {' '.join(FLAGS)}",
                    file=sys.stderr,
                )

        loader.exec_module = run_and_adapt
        return spec


def run_hidden_sitecustomize() -> None:
    """Runs the file of this name that Python would otherwise have found."""
    here = os.path.dirname(os.path.abspath(__file__))
    others = [folder for folder in sys.path if os.path.abspath(folder) != here]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


sys.meta_path.insert(0, Adapter())
run_hidden_sitecustomize()
