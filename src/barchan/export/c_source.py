"""Writing an expression as C99.

Shapes are fixed, so every array is a member of one struct and every loop has constant bounds. Chains of
elementwise operations and views are fused into the loop that needs them, and stored nowhere.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from barchan.export.expression import Expression, in_order, symbolic
from barchan.export.loops import Loop

Index = tuple[str, ...]

# Compilers parse about a million numbers a second, so larger constants are read from a file instead.
_MOST_LITERALS = 50_000
_TYPES = {"float64": "double", "float32": "float", "int64": "long long", "bool": "unsigned char"}
# {f} is the suffix of the single-precision functions.
_FORMATS = {
    "absolute": "fabs{f}({0})",
    "add": "{0} + {1}",
    "broadcast": "{0}",
    "cast": "{0}",
    "divide": "{0} / {1}",
    "equal": "{0} == {1}",
    "exp": "exp{f}({0})",
    "floor": "floor{f}({0})",
    "greater": "{0} > {1}",
    "greater_equal": "{0} >= {1}",
    "less": "{0} < {1}",
    "less_equal": "{0} <= {1}",
    "log": "log{f}({0})",
    "logical_and": "{0} & {1}",
    "logical_not": "!{0}",
    "logical_or": "{0} | {1}",
    "maximum": "{0} < {1} ? {1} : {0}",
    "minimum": "{0} > {1} ? {1} : {0}",
    "multiply": "{0} * {1}",
    "negative": "-{0}",
    "power": "pow{f}({0}, {1})",
    "sin": "sin{f}({0})",
    "sqrt": "sqrt{f}({0})",
    "subtract": "{0} - {1}",
    "tanh": "tanh{f}({0})",
    "where": "{0} ? {1} : {2}",
}
# Where each reduction starts, and the elementwise operation that it repeats.
_REDUCTIONS = {
    "sum": ("0", "add"),
    "matmul": ("0", "add"),
    "max": ("-INFINITY", "maximum"),
    "min": ("INFINITY", "minimum"),
}
_ALWAYS_STORED = {"input", "constant", "index", "state", "loop", "concatenate", *_REDUCTIONS}


class Source(NamedTuple):
    """C `code`, and the `arrays` that its `load` reads, end to end and little-endian.

    The code defines the struct `Work` with the members `input` and `output`, `evaluate(Work *)`, and
    `load(Work *, FILE *)`, which returns whether it succeeded.
    """

    code: str
    arrays: list[np.ndarray]


def c_source(params: Expression, outputs: list[Expression]) -> Source:
    """The C that computes the `outputs` from `params`, and lays them end to end."""
    output = symbolic(np.concatenate([each.ravel() for each in outputs]))
    result = Expression("cast", [output], output.shape, np.float64)
    nodes = in_order([params, result])
    writer = _Writer(_stored(nodes), {params.number: "input", result.number: "output"})
    for node in nodes:
        writer.write(node)
    loads = "".join(f"fread(w->{name}, sizeof w->{name}, 1, file) == 1 && " for name in writer.arrays)
    lines = [
        *writer.literals,
        *_block("typedef struct", writer.members, "} Work;"),
        *_block("static int load(Work *w, FILE *file)", [f"return {loads}fgetc(file) == EOF;"]),
        *_block("static void evaluate(Work *w)", writer.blocks[None]),
    ]
    return Source("\n".join(lines), list(writer.arrays.values()))


def literal(value: float) -> str:
    """A number as C, with every digit."""
    return repr(value + 0).replace("inf", "INFINITY").replace("nan", "NAN")


def _stored(nodes: list[Expression]) -> set[int]:
    """The nodes that get an array: those that cannot be fused, and those that fusing would compute twice."""
    stored = {nodes[-1].number}
    statements: dict[int, set[int]] = defaultdict(set)
    for node in reversed(nodes):
        if node.op in _ALWAYS_STORED or len(statements[node.number]) > 1:
            stored.add(node.number)
        for item in node.inputs:
            statements[item.number] |= {node.number} if node.number in stored else statements[node.number]
            repeated = item.scope != node.scope or (node.size > item.size and node.op != "concatenate")
            if repeated or node.op in ("matmul", "loop") or _regroups(node):
                stored.add(item.number)
    return stored


def _regroups(node: Expression) -> bool:
    """Whether this is a reshape that does more than add or drop axes of length one."""
    return node.op == "reshape" and _long(node.shape) != _long(node.inputs[0].shape)


def _long(shape: Sequence[int]) -> list[int]:
    return [size for size in shape if size > 1]


def _block(head: str, lines: Sequence[str], end: str = "}") -> list[str]:
    return [f"{head} {{".lstrip(), *(f"  {line}" for line in lines), end]


def _every(shape: Sequence[int]) -> Index:
    return tuple(f"i{axis}" if size > 1 else "0" for axis, size in enumerate(shape))


def _flat(index: Index, shape: Sequence[int]) -> str:
    strides = np.cumprod([1, *shape[:0:-1]])[::-1]
    terms = [i if step == 1 else f"{step} * {i}" for i, step in zip(index, strides, strict=False) if i != "0"]
    return " + ".join(terms) or "0"


def _broadcast(index: Index, node: Expression) -> Index:
    return tuple(
        i if size > 1 else "0" for i, size in zip(index[len(index) - node.ndim :], node.shape, strict=True)
    )


class _Writer:
    """Collects declarations, and a list of statements for each loop's body."""

    def __init__(self, stored: set[int], names: dict[int, str]) -> None:
        self.stored, self.given_names = stored, names
        self.names: dict[int, str] = {}
        self.literals: list[str] = []
        self.members: list[str] = []
        self.arrays: dict[str, np.ndarray] = {}
        self.blocks: dict[int | None, list[str]] = defaultdict(list)
        # The scalars that the current statement has computed.
        self.lines: list[str] = []
        self.known: dict[tuple[int, Index], str] = {}

    def write(self, node: Expression) -> None:
        if node.number not in self.stored:
            return
        if node.op == "reshape" and node.inputs[0].number in self.stored:
            self.names[node.number] = self.names[node.inputs[0].number]
            return
        self._declare(node)
        if node.op not in ("input", "constant", "index", "state"):
            self.blocks[node.scope] += self._statements(node)

    def _declare(self, node: Expression) -> None:
        name = self.given_names.get(node.number, f"v{len(self.names)}")
        declaration = f"{_TYPES[node.dtype.name]} {name}[{node.size}]"
        if node.op == "constant" and node.size <= _MOST_LITERALS:
            numbers = list(map(literal, node.details.ravel().tolist()))
            rows = [", ".join(numbers[start : start + 5]) + "," for start in range(0, len(numbers), 5)]
            self.literals += _block(f"static const {declaration} =", rows, "};")
            self.names[node.number] = name
            return
        if node.op == "constant":
            self.arrays[name] = node.details
        self.members.append(f"{declaration};")
        self.names[node.number] = f"w->{name}"

    def _statements(self, node: Expression) -> list[str]:
        index = _every(node.shape)
        if node.op == "loop":
            return self._loop(node, node.details)
        if node.op == "concatenate":
            return self._concatenation(node, node.details)
        if node.op not in _REDUCTIONS:
            return self._nest(node.shape, self._item(node, index), self._computed(node, index))
        start, step = _REDUCTIONS[node.op]
        filling = self._nest(node.shape, self._item(node, index), start)
        if node.op == "matmul":
            left, right = node.inputs
            i, k, j = _every(shape := (*left.shape, right.shape[1]))
            target = self._item(node, (i, j))
            term = f"{self._item(left, (i, k))} * {self._item(right, (k, j))}"
        else:
            index = _every(shape := node.inputs[0].shape)
            target, term = self._item(node, _broadcast(index, node)), self._value(node.inputs[0], index)
        return filling + self._nest(shape, target, _FORMATS[step].format(target, term), step == "add")

    def _concatenation(self, node: Expression, axis: int) -> list[str]:
        lines, offset = [], 0
        for part in node.inputs:
            index = _every(part.shape)
            shifted = (*index[:axis], f"({offset} + {index[axis]})", *index[axis + 1 :])
            lines += self._nest(part.shape, self._item(node, shifted), self._value(part, index))
            offset += part.shape[axis]
        return lines

    def _loop(self, node: Expression, loop: Loop) -> list[str]:
        def copy(target: str, source: Expression) -> str:
            size = source.size * source.dtype.itemsize
            return f"memcpy({target}, {self.names[source.number]}, {size});"

        result, index = self.names[node.number], f"{self.names[loop.index.number]}[0]"
        head = f"for ({index} = 0; {index} < {loop.count}; {index}++)"
        body = self.blocks.pop(loop.index.number)
        if loop.start is None or loop.state is None:
            return _block(head, [*body, copy(f"{result} + {loop.body.size} * {index}", loop.body)])
        state = self.names[loop.state.number]
        body.append(copy(state, loop.body))
        if loop.mask is not None:
            body.insert(0, f"if (!{self._item(loop.mask, (index,))}) continue;")
        if loop.done is not None:
            body.append(f"if ({self._item(loop.done, ())}) break;")
        return [copy(state, loop.start), *_block(head, body), copy(result, loop.state)]

    def _nest(self, shape: Sequence[int], target: str, value: str, is_sum: bool = False) -> list[str]:
        """Close the current statement: loops over `shape` around its scalars and an assignment."""
        lines, self.lines, self.known = [*self.lines, f"{target} = {value};"], [], {}
        axes = [axis for axis, size in enumerate(shape) if size > 1]
        for axis in reversed(axes):
            lines = _block(f"for (ptrdiff_t i{axis} = 0; i{axis} < {shape[axis]}; i{axis}++)", lines)
            if is_sum and axis == axes[-1] and f"i{axis}" not in target:
                # Without leave to reorder a sum, a compiler adds one term at a time.
                lines.insert(0, "#pragma clang loop vectorize(enable)")
        return lines if axes else _block("", lines)

    def _item(self, node: Expression, index: Index) -> str:
        return f"{self.names[node.number]}[{_flat(index, node.shape)}]"

    def _value(self, node: Expression, index: Index) -> str:
        if node.number in self.stored:
            return self._item(node, index)
        if (node.number, index) not in self.known:
            value = self._computed(node, index)
            self.known[node.number, index] = name = f"t{len(self.lines)}"
            self.lines.append(f"const {_TYPES[node.dtype.name]} {name} = {value};")
        return self.known[node.number, index]

    def _computed(self, node: Expression, index: Index) -> str:
        """One element of `node`, from its inputs."""
        source, details = node.inputs[0], node.details
        if _regroups(node):
            return f"{self.names[source.number]}[{_flat(index, node.shape)}]"
        if node.op == "reshape":
            moving = iter(i for i, size in zip(index, node.shape, strict=True) if size > 1)
            return self._value(source, tuple(next(moving) if size > 1 else "0" for size in source.shape))
        if node.op == "transpose":
            return self._value(source, tuple(index[axis] for axis in np.argsort(details)))
        if node.op == "slice":
            pairs = zip(details, index, strict=True)
            return self._value(source, tuple(f"({part.start} + {part.step} * {i})" for part, i in pairs))
        if node.op == "take":
            end = details + node.inputs[1].ndim
            chosen = self._value(node.inputs[1], index[details:end])
            return self._value(source, (*index[:details], chosen, *index[end:]))
        operands = [self._value(item, _broadcast(index, item)) for item in node.inputs]
        return _FORMATS[node.op].format(*operands, f="f" if node.dtype == np.float32 else "")
