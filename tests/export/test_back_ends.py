"""Every operation that a formula may use gives NumPy's values, in ONNX Runtime and in compiled C."""

import struct
import zipfile

import numpy as np
import pytest

from barchan import InputError
from barchan.export.binaries import _universal
from barchan.export.expression import ELEMENTWISE, in_order, take
from barchan.export.fmu import write_fmu
from barchan.export.loops import in_blocks, iterate, sum_over
from barchan.export.onnx_graph import write_onnx
from barchan.export.program import Program

RNG = np.random.default_rng(0)
TABLE, LARGE = RNG.normal(size=(4, 5, 3)), RNG.normal(size=(3, 20_000)).astype(np.float32)
ROWS = RNG.uniform(0.1, 1, (6, 3))


def arithmetic(x):
    a, b = TABLE * x, x[1:2] - 0.5
    smooth = np.exp(-a) + np.log(x) - np.sin(a) / np.sqrt(x) + np.tanh(a) * np.cos(b) + np.log1p(x**2.5)
    chosen = ((a > b) & (a <= 1)) | ~(a >= -1) | ((a < 0) & (np.floor(3 * x) == 1))
    return np.where(chosen, smooth, np.clip(abs(a), np.square(b), 0.7)) + np.rint(4 * x)


def views(x):
    a = TABLE + x
    parts = [a[1:, ::2, -1].T, a[2, None, 0], np.broadcast_to(x[0], (2, 3)), a[..., [2, 0, 0]][3, 1:3]]
    shuffled = a.transpose(2, 0, 1).reshape(10, 6)[:8, 1:4]
    return np.stack([np.concatenate(parts), shuffled, TABLE.reshape(-1, 3)[:8]], axis=-1)


def reductions(x):
    a = TABLE * x
    return (a - a.max(axis=1, keepdims=True)).sum(axis=(0, 2)) + a.min() + (a @ x).sum(axis=0) + x @ a[0].T


def loops(x):
    def outer(row):
        return sum_over(lambda entry: np.sin(entry) * row[0], row * x, row[:, 0] > 0)

    rows = TABLE * x
    total = sum_over(outer, rows, rows[:, 0, 0] > 0.06) + sum_over(outer, rows, rows[:, 0, 0] > 9)
    return iterate(lambda state: (state[[1, 2, 0]] / 2, abs(state).max() < 0.05), total, 3)


def blocks(x):
    def layer(rows):
        return np.tanh(rows @ LARGE[:, :9] + x[0].astype(np.float32))

    return layer(LARGE.T[:50]) if isinstance(x, np.ndarray) else in_blocks(layer, LARGE.T[:50], 16)


def everything(x):
    outputs = {function.__name__: function(x) for function in (arithmetic, views, reductions, loops, blocks)}
    looked_up = take(TABLE, np.floor(3 * x).astype(np.int64), axis=1)
    return outputs | {
        "large": x.astype(np.float32) @ LARGE,
        "looked up": looked_up,
        "same": x[0],
        "fixed": 2.0,
    }


def record(function, names=("a", "time", "c")):
    return Program.record(function, list(names), np.array([[0.0, 1.0]] * 3))


def assert_matches(found, function):
    for name, values in found.items():
        np.testing.assert_allclose(values, [function(row)[name] for row in ROWS], atol=1e-6, err_msg=name)
    assert list(found) == list(function(ROWS[0]))


def test_these_tests_use_every_elementwise_operation():
    assert {node.op for node in in_order(record(everything).outputs.values())} >= ELEMENTWISE


def test_onnx_agrees_with_numpy(tmp_path, run_onnx):
    write_onnx(record(everything), tmp_path / "m.onnx")
    assert_matches(run_onnx(tmp_path / "m.onnx", ROWS), everything)


def test_fmi_3_agrees_with_numpy(tmp_path, run_fmu, host):
    write_fmu(record(everything), tmp_path / "m.fmu", 3, [host])
    assert_matches(run_fmu(tmp_path / "m.fmu", ROWS), everything)


def test_fmi_2_simulates_in_both_modes_and_keeps_names_out_of_its_source(tmp_path, run_fmu, host):
    def scalars(x):
        return {'"/><y> */ é': (x @ LARGE).max()}

    path = tmp_path / "2 wings; v1.fmu"
    write_fmu(record(scalars, ["a", "b & c", "d"]), path, 2, [host])
    assert_matches(run_fmu(path, ROWS), scalars)
    with zipfile.ZipFile(path) as fmu:
        assert b"<y>" not in fmu.read("sources/model.c")
    from fmpy import simulate_fmu

    ramp = np.array([(0, 0.0), (1, 2.0)], dtype=[("time", float), ("a", float)])
    for mode in ("CoSimulation", "ModelExchange"):
        log, steps = [], {"solver": "Euler", "stop_time": 1, "output_interval": 0.25, "step_size": 0.25}
        result = simulate_fmu(
            path,
            fmi_type=mode,
            input=ramp,
            **steps,
            logger=lambda *words, log=log: log.append(words[-1]),
        )
        assert result[0][1] == pytest.approx((np.array([0, 0.5, 0.5]) @ LARGE).max())
        assert result[-1][1] > 2 * result[0][1]
        assert len(log) == 1 and b"outside the training range 0 to 1" in log[0]


def test_a_universal_binary_lists_each_library_on_its_own_page():
    libraries = [struct.pack("<III", 0xFEEDFACF, kind, 3) + bytes(20_000) for kind in (7, 12)]
    whole = _universal(libraries)
    assert struct.unpack_from(">II", whole) == (0xCAFEBABE, 2)
    for index, kind in enumerate((7, 12)):
        found, _, offset, size, bits = struct.unpack_from(">5I", whole, 8 + 20 * index)
        assert (found, offset % 2**bits, whole[offset : offset + size]) == (kind, 0, libraries[index])


@pytest.mark.parametrize(
    ("outputs", "message"),
    [(lambda x: {"a": x[0]}, "input and an output"), (lambda x: {"y": x}, "Use FMI 3"),
     (lambda x: {"y\n": x[0]}, "control character")],
)  # fmt: skip
def test_an_fmu_refuses_what_the_standard_forbids(tmp_path, outputs, message):
    with pytest.raises(InputError, match=message):
        write_fmu(record(outputs), tmp_path / "m.fmu", 2, [])


def test_a_formula_cannot_branch_or_leave_numpy_silently():
    with pytest.raises(TypeError, match="branch"):
        record(lambda x: {"y": x[0] if x[1] > 0 else x[2]})
    with pytest.raises(TypeError):
        record(lambda x: {"y": np.sort(x)})
