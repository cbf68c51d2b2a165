"""Writing a program as an ONNX model."""

import json
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from barchan.export.expression import Expression, in_order
from barchan.export.loops import Loop
from barchan.export.program import Program
from barchan.runtime.atomic import atomic_path
from barchan.runtime.errors import InputError
from barchan.runtime.extras import require

INPUT = "params"
# The versions of ONNX 1.13, from 2022: the first in which every reduction takes its axes as an input.
_OPSET, _IR_VERSION = 18, 8
# A protocol buffer holds 2 GiB. The rest is room for the graph.
_MOST_BYTES = 2_100_000_000
_OPERATORS = {
    "absolute": "Abs",
    "add": "Add",
    "divide": "Div",
    "equal": "Equal",
    "exp": "Exp",
    "floor": "Floor",
    "greater": "Greater",
    "greater_equal": "GreaterOrEqual",
    "less": "Less",
    "less_equal": "LessOrEqual",
    "log": "Log",
    "logical_and": "And",
    "logical_not": "Not",
    "logical_or": "Or",
    "matmul": "MatMul",
    "maximum": "Max",
    "minimum": "Min",
    "multiply": "Mul",
    "negative": "Neg",
    "power": "Pow",
    "sin": "Sin",
    "sqrt": "Sqrt",
    "subtract": "Sub",
    "tanh": "Tanh",
    "where": "Where",
}


def write_onnx(program: Program, path: Path) -> None:
    """Write a model with the float64 input `params` (M, Q), and the program's outputs (M, ...)."""
    if INPUT in program.outputs:
        raise InputError(f"An output cannot be called {INPUT!r}, which is the input's name. Rename it.")
    nodes = in_order([program.params, *program.outputs.values()])
    if (size := sum(node.details.nbytes for node in nodes if node.op == "constant")) > _MOST_BYTES:
        raise InputError(
            f"The model needs {size / 1e9:.1f} GB, but an ONNX file holds 2. Export fewer fields, or an FMU."
        )
    model = _Builder(nodes).model(program)
    with atomic_path(path) as draft:
        draft.write_bytes(model.SerializeToString())


class _Builder:
    """Translates expressions, given in order, into a list of ONNX nodes for each loop's body."""

    def __init__(self, nodes: list[Expression]) -> None:
        self.onnx = require("onnx", "export")
        self.helper = self.onnx.helper
        self.blocks: dict[int | None, list[Any]] = defaultdict(list)
        self.constants: list[Any] = []
        self.names: dict[int, str] = {}
        self.count = 0
        for node in nodes:
            self.names[node.number] = self._translate(node)

    def model(self, program: Program) -> Any:
        """The program is written for one query, so a Scan runs it over the rows of the input."""
        outputs = program.outputs
        body = self._body(
            None, [self._typed(self.names[program.params.number], program.params)], *outputs.values()
        )
        scan = self.helper.make_node("Scan", [INPUT], list(outputs), body=body, num_scan_inputs=1)
        graph = self.helper.make_graph(
            [scan],
            "barchan",
            [self._typed(INPUT, program.params, "M")],
            [self._typed(name, node, "M") for name, node in outputs.items()],
            self.constants,
        )
        model = self.helper.make_model(
            graph,
            opset_imports=[self.helper.make_opsetid("", _OPSET)],
            ir_version=_IR_VERSION,
            producer_name="barchan",
            producer_version=version("barchan"),
        )
        facts = {"parameters": program.names, "ranges": program.ranges.tolist()}
        self.helper.set_model_props(model, {key: json.dumps(value) for key, value in facts.items()})
        return model

    def _translate(self, node: Expression) -> str:
        inputs, scope, details = [self.names[item.number] for item in node.inputs], node.scope, node.details
        match node.op:
            case "input" | "index" | "state":
                return self._new_name()
            case "constant":
                return self._constant(details)
            case "loop":
                return self._loop(scope, details)
            case "cast":
                return self._add(scope, "Cast", inputs, to=self.helper.np_dtype_to_tensor_dtype(node.dtype))
            case "reshape" | "broadcast":
                operator = "Reshape" if node.op == "reshape" else "Expand"
                return self._add(scope, operator, [*inputs, self._integers(node.shape)])
            case "transpose":
                return self._add(scope, "Transpose", inputs, perm=details)
            case "slice":
                limits = [(each.start, each.stop, axis, each.step) for axis, each in enumerate(details)]
                return self._add(scope, "Slice", [*inputs, *map(self._integers, np.transpose(limits))])
            case "take" | "concatenate":
                return self._add(scope, "Gather" if node.op == "take" else "Concat", inputs, axis=details)
            case "sum" | "max" | "min":
                return self._add(scope, f"Reduce{node.op.title()}", [*inputs, self._integers(details)])
        return self._add(scope, _OPERATORS[node.op], inputs)

    def _loop(self, scope: int | None, loop: Loop) -> str:
        inside, index = loop.index.number, self.names[loop.index.number]
        if loop.mask is None:
            counter, count = index, self._integers(loop.count)
        else:
            rows = self._add(scope, "NonZero", [self.names[loop.mask.number]])
            rows = self._add(scope, "Reshape", [rows, self._integers([-1])])
            counter, count = self._new_name(), self._add(scope, "Size", [rows])
            self.blocks[inside].insert(0, self.helper.make_node("Gather", [rows, counter], [index]))
        flag, running = Expression("flag", [], (), bool), self._new_name()
        self.names[flag.number] = (
            running if loop.done is None else self._add(inside, "Not", [self.names[loop.done.number]])
        )
        arguments = [self._typed(counter, loop.index), self._typed(running, flag)]
        inputs = [count, self._constant(np.array(True))]
        if loop.start is not None and loop.state is not None:
            arguments.append(self._typed(self.names[loop.state.number], loop.state))
            inputs.append(self.names[loop.start.number])
        return self._add(scope, "Loop", inputs, body=self._body(inside, arguments, flag, loop.body))

    def _body(self, scope: int | None, arguments: list[Any], *results: Expression) -> Any:
        # A graph must itself produce each of its outputs, and each once.
        outputs = [self._typed(self._add(scope, "Identity", [self.names[x.number]]), x) for x in results]
        return self.helper.make_graph(self.blocks.pop(scope), self._new_name(), arguments, outputs)

    def _add(self, scope: int | None, operator: str, inputs: list[str], **attributes: Any) -> str:
        name = self._new_name()
        self.blocks[scope].append(self.helper.make_node(operator, inputs, [name], **attributes))
        return name

    def _constant(self, array: np.ndarray) -> str:
        self.constants.append(self.onnx.numpy_helper.from_array(array, self._new_name()))
        return self.constants[-1].name

    def _integers(self, values: Any) -> str:
        return self._constant(np.array(values, dtype=np.int64))

    def _typed(self, name: str, node: Expression, *leading: str) -> Any:
        dtype = self.helper.np_dtype_to_tensor_dtype(node.dtype)
        return self.helper.make_tensor_value_info(name, dtype, [*leading, *node.shape])

    def _new_name(self) -> str:
        self.count += 1
        return f"/barchan/{self.count}"
