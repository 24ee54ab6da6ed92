"""tigertail.trace, open and diff."""

import linecache
import math
import os
import pathlib
import sqlite3
from types import SimpleNamespace

import numpy
import pytest
import tigertail
import torch
from marks import blames, inputs_of
from tigertail.calls import sources

import kernels
from kernels import DEVICE, axpy, bump, double_by_descriptors, randn, root_, row_sums


@pytest.fixture
def pair():
    """The second is not contiguous."""
    return randn(6, 10), randn(10, 6).t()


def test_tensors_are_named_after_the_parameters(pair):
    trace = tigertail.trace(axpy, *pair, element=(3, 7), alpha=3.0)
    (element,) = trace.elements
    assert (element.coords, element.complete, trace.findings) == ((3, 7), True, [])
    assert element.value == pytest.approx(float(3 * pair[0][3, 7] + pair[1][3, 7]), abs=1e-6)
    assert inputs_of(trace) == {("left", "3,7"): 3, ("right", "3,7"): 1}
    assert "3 * left[3,7]" in str(trace)


@pytest.mark.parametrize(
    "after, element",
    [
        (lambda out: out.t(), (7, 3)),
        (lambda out: out.t().contiguous().half(), (7, 3)),
        (lambda out: out.reshape(2, 1, 3, 2, 5), (1, 0, 0, 1, 2)),
        (lambda out: out[2:, 1::2], (1, -2)),
        (lambda out: torch.cat([out * 0, out.flip(0)]), (8, 7)),
        (lambda out: torch.nn.functional.pad(out, (2, 2)), (3, 9)),
        (lambda out: out[torch.tensor([5, 3])], (1, 7)),
        (lambda out: torch.zeros_like(out).copy_(out).mul_(2) + 1, (3, 7)),
        (lambda out: out[3, 7], ()),
        (lambda out: out.cpu().numpy(), (3, 7)),
    ],
)
def test_the_element_is_of_the_result(pair, after, element):
    trace = tigertail.trace(lambda a, b: after(axpy(a, b)), *pair, element=element)
    assert inputs_of(trace) == {("a", "3,7"): 2, ("b", "3,7"): 1}


def test_a_sum_by_pytorch_is_traced_in_its_terms(pair):
    trace = tigertail.trace(lambda a, b: axpy(a, b).sum(0), *pair, element=4)
    assert [element.coords for element in trace.elements] == [(row, 4) for row in range(6)]
    assert "result[4] is computed by PyTorch's sum at test_trace.py:" in str(trace)


def test_a_part_of_a_parameter_is_not_taken_for_it():
    trace = tigertail.trace(lambda x, y: axpy(x[1], y * 2), randn(2, 8), randn(8), element=5)
    assert set(inputs_of(trace)) == {("kernel_x_ptr", "5"), ("kernel_y_ptr", "5")}


def test_launches_are_followed_and_the_function_runs_once(pair):
    calls = []

    def layer(a, b):
        calls.append(1)
        bump(randn(40))
        return row_sums(axpy(a, b))

    trace = tigertail.trace(layer, *pair, element=[2])
    assert len(calls) == 1
    assert trace.sql("select kernel from launches") == [("axpy_kernel",), ("sum_kernel",)]
    assert set(inputs_of(trace)) == {(name, f"2,{col}") for name in "ab" for col in range(10)}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
def test_a_slice_goes_on_through_a_copy_between_launches(pair, dtype):
    def layer(a, b):
        return row_sums(torch.cat([axpy(a, b).t().to(dtype), axpy(b, a).t().to(dtype)], dim=1))

    with torch.inference_mode():
        trace = tigertail.trace(layer, *pair, element=9)
    assert inputs_of(trace).keys() == {(name, f"{row},9") for name in "ab" for row in range(6)}
    assert trace.elements[0].complete and not trace.findings


def test_each_launch_writes_its_own_part(pair):
    def in_halves(a, b):
        out = torch.empty(6, 10, device=DEVICE)
        axpy(a[:3], b[:3], 5.0, out=out[:3])
        axpy(a[3:], b[3:], 7.0, out=out[3:])
        bump(out.flatten())
        return out

    for row, alpha in (1, 5), (4, 7):
        trace = tigertail.trace(in_halves, *pair, element=(row, 0))
        assert sorted(inputs_of(trace).values()) == [1, alpha]


def test_a_store_that_changes_nothing_is_still_the_last():
    x = torch.tensor([4.0, 1.0], device=DEVICE)
    trace = tigertail.trace(lambda x: root_(axpy(x, x * 0, 1.0)), x, element=1)
    assert trace.sql("select kernel from launches join elements using (launch)") == [
        ("root_kernel",)
    ]


def test_the_first_nan_of_an_in_place_kernel():
    x = torch.tensor([[4.0, 9.0], [1.0, -1.0]], device=DEVICE)
    trace = tigertail.trace(lambda x: row_sums(root_(x)), x, element="nan")
    assert blames(trace, "not-finite", "root")
    assert math.isnan(trace.elements[0].value)
    assert x[0].tolist() == [2, 3]


def test_one_of_several_outputs(pair):
    def both(a, b):
        return None, {"sums": row_sums(a), "axpy": axpy(a, b)}

    assert len(inputs_of(tigertail.trace(both, *pair, element=1))) == 10
    assert len(inputs_of(tigertail.trace(both, *pair, element=(1, 1), output=(1, "axpy")))) == 2


class Axpy(torch.autograd.Function):
    @staticmethod
    def forward(context, first, second):
        return axpy(first, second)

    @staticmethod
    def backward(context, gradient):
        return axpy(gradient, gradient, 1.0), gradient


def test_an_autograd_function_and_its_gradient(pair):
    def differentiate(x, y, upstream):
        Axpy.apply(x, y).backward(upstream)
        return x.grad

    x = pair[0].requires_grad_()
    forward = tigertail.trace(Axpy.apply, x, pair[1], element=(1, 2))
    assert set(inputs_of(forward)) == {("first", "1,2"), ("second", "1,2")}
    backward = tigertail.trace(differentiate, x, pair[1], randn(6, 10), element=(1, 2))
    assert set(inputs_of(backward)) == {("upstream", "1,2")}


def test_a_module_and_a_custom_operation(pair):
    @torch.library.custom_op("tests::axpy", mutates_args=())
    def operation(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return axpy(x, y).t().contiguous()

    class Shift(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("bias", pair[1])

        def forward(self, hidden):
            return operation(hidden, self.bias)

    trace = tigertail.trace(Shift(), pair[0], element=(7, 3))
    assert inputs_of(trace) == {("hidden", "3,7"): 2, ("bias", "3,7"): 1}


def test_torch_compile_still_compiles(pair):
    graphs = []

    def backend(graph, _):
        graphs.append(graph)
        return graph

    compiled = torch.compile(lambda x: x.t().contiguous(), backend=backend)
    trace = tigertail.trace(lambda a, b: compiled(axpy(a, b)), *pair, element=(7, 3))
    assert len(graphs) == 1 and inputs_of(trace) == {("a", "3,7"): 2, ("b", "3,7"): 1}


def test_the_ptx_of_a_kernel_of_inductors_is_found_in_tritons_cache(monkeypatch):
    """Inductor needs a GPU, so this has only what it keeps of a kernel that Triton has compiled."""
    compiled = []
    x = torch.ones(4, device=DEVICE)
    tigertail.trace(
        lambda: compiled.append(kernels.root_kernel[(1,)](x, 4, BLOCK=128, num_warps=1))
    )

    folder = pathlib.Path(compiled[0].metadata_group["root_kernel.ptx"]).parent
    monkeypatch.setenv("TRITON_CACHE_DIR", str(folder.parent))
    tuner = SimpleNamespace(triton_meta={}, launchers=[SimpleNamespace(cache_hash=folder.name)])
    ptx = sources.choose("root_kernel", "", 0, tuner)(SimpleNamespace(name="root_kernel"), 90)
    assert ".entry root_kernel" in ptx and "kernels.py" in ptx


def test_arrays_of_numpy():
    def add(a, b):
        return axpy(torch.from_numpy(a).to(DEVICE), torch.from_numpy(b).to(DEVICE)).cpu().numpy()

    a, b = numpy.ones((2, 4, 4), numpy.float32)
    assert set(inputs_of(tigertail.trace(add, a, b, element=(1, 3)))) == {
        ("a", "1,3"),
        ("b", "1,3"),
    }


def test_an_autotuner_and_tensor_descriptors():
    tuned = tigertail.trace(bump, randn(77), element=-1)
    assert tuned.sql("select count(*) from launches") == [(1,)]
    assert inputs_of(tuned) == {("x", "76"): 1}
    described = tigertail.trace(double_by_descriptors, randn(16, 16), element=(1, 2))
    assert inputs_of(described) == {("x", "1,2"): 2}


@pytest.mark.skipif("BUILT" not in os.environ, reason="the stand-in driver is not built")
def test_the_launches_are_repeated_through_the_driver(pair, monkeypatch):
    stand_in = os.environ["BUILT"] + "/tests/driver"

    def layer(a, b):
        sums = row_sums(axpy(a, b).double())
        monkeypatch.setenv("LD_LIBRARY_PATH", stand_in)
        monkeypatch.setenv("TIGERTAIL_CUPTI", stand_in + "/libcupti.so.13")
        return sums

    trace = tigertail.trace(layer, *pair, element=2, options=["--backend", "gpu"])
    assert trace.sql("select value from info where key = 'backend'") == [("gpu",)]
    assert len(inputs_of(trace)) == 20 and trace.elements[0].complete


def test_a_notebooks_cell_has_its_text(tmp_path, monkeypatch):
    """IPython compiles a cell under a path that has no file, and keeps it in linecache."""
    path = str(tmp_path / "123.py")
    text = pathlib.Path(kernels.__file__).read_text()
    monkeypatch.setitem(linecache.cache, path, (len(text), None, text.splitlines(True), path))
    cell = {"__name__": "cell"}
    exec(compile(text, path, "exec"), cell)

    trace = tigertail.trace(cell["root_"], -torch.ones(4, device=DEVICE), element="nan")
    assert trace.findings[0].places[0].file == path and "# FAULT root" in str(trace)


def test_with_no_element_every_block_is_checked(pair):
    assert "every block (2 of 2)" in str(tigertail.trace(axpy, *pair))


@pytest.mark.parametrize(
    "fn, settings, error, text",
    [
        (axpy, {"element": (6, 0)}, IndexError, r"outside the result, whose shape is \(6, 10\)"),
        (axpy, {"element": 1}, IndexError, "doesn't fit"),
        (axpy, {"element": "3,7"}, ValueError, "indices such as"),
        (axpy, {"element": (1.5, 2)}, TypeError, "indices such as"),
        (axpy, {"element": (0, 0), "output": 1}, ValueError, r"no result\[1\]"),
        (axpy, {"element": (0, 0), "options": ["--what"]}, tigertail.Error, "no option --what"),
        (torch.add, {"element": (0, 0)}, tigertail.Error, "no kernel of yours"),
        (lambda a, b: (axpy(a, b), a * 2)[1], {"element": (0, 0)}, tigertail.Error, "no kernel's"),
        (lambda a, b: None, {"element": (0, 0)}, TypeError, "must return a tensor"),
        ("axpy", {}, TypeError, "must be a function"),
    ],
)
def test_what_cant_be_traced_is_refused(pair, fn, settings, error, text):
    with pytest.raises(error, match=text):
        tigertail.trace(fn, *pair, **settings)


def test_inputs_with_no_values_are_refused():
    with pytest.raises(ValueError, match="right is on the meta device"):
        tigertail.trace(axpy, randn(4), torch.empty(4, device="meta"), element=0)


def test_stored_traces(tmp_path):
    rows = randn(3, 20)
    good = tigertail.trace(row_sums, rows, element=1, path=tmp_path / "100% good?.db")
    bad = tigertail.trace(row_sums, rows, True, element=1)
    assert tigertail.open(tmp_path / "100% good?.db").elements == good.elements
    assert tigertail.diff(good, good.path).verdict == "identical"

    difference = tigertail.diff(good, bad)
    assert difference.verdict == "different-terms" and "rows[1,19]" in str(difference)
    assert blames(difference, "missing-terms", "mask")

    page = pathlib.Path(bad.report(tmp_path / "page.html"))
    assert page.read_text().startswith("<!DOCTYPE html>")
    assert 'srcdoc="&lt;!DOCTYPE html&gt;' in bad._repr_html_()

    with pytest.raises(sqlite3.OperationalError, match="readonly"):
        bad.sql("delete from tt_event_rows")
    with pytest.raises(tigertail.Error, match="not a tigertail report"):
        bad.report(good.path)
    with pytest.raises(tigertail.Error, match="page.html"):
        tigertail.open(page)
    with pytest.raises(FileNotFoundError):
        tigertail.open(tmp_path / "absent.db")
