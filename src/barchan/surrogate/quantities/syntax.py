"""Reading a quantity's text into a tree. Nothing in the text is ever run.

quantity  = [label "="] sum
condition = sum (("<" | "<=" | ">" | ">=" | "=" | "==") sum)+
sum       = product (("+" | "-") product)*
product   = signed (("*" | "/") signed)*
signed    = ("-" | "+") signed | atom [("^" | "**") signed]
atom      = number | name [component] | "(" sum ")" | function "(" sum ")"
| reduction "(" sum ("," patch | "," axis "=" range)* ")" [component]
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NoReturn

from barchan.runtime.errors import InputError

REDUCTIONS = ("min", "max", "mean", "integral", "value", "force")
FUNCTIONS = ("abs", "sqrt", "exp", "log")
# These keep the parser's recursion far from Python's limit.
_MOST_CHARACTERS, _MOST_STEPS = 2_000, 100
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_QUOTED = r"\"[^\"]+\"|'[^']+'"
# What word processors make of typed signs.
_TYPOGRAPHY = {"\u2212": "-", "\u2264": "<=", "\u2265": ">=", "\u00d7": "*"}


@dataclass(frozen=True)
class Name:
    """A field, result, parameter or coordinate. A `component` is an axis's letter, or a number."""

    name: str
    component: str | None = None


@dataclass(frozen=True)
class Operation:
    """An arithmetic sign, "neg" or one of FUNCTIONS, and what it acts on."""

    operator: str
    operands: tuple["Tree", ...]


@dataclass(frozen=True)
class Reduction:
    """One of REDUCTIONS, of an `operand` in space, over a patch and a box of (axis, low, high)."""

    function: str
    operand: "Tree"
    patch: str | None
    box: tuple[tuple[str, float, float], ...]
    component: str | None


Tree = float | Name | Operation | Reduction


def parse_quantity(text: str, names: Collection[str]) -> tuple[str, Tree]:
    """The quantity's label, which is its text unless it starts with `label =`, and its tree."""
    parser = _Parser(text, names)
    if text in names:
        return text, Name(text)
    label = parser.accept(r"\w[^=()<>\"']*=(?!=)")
    tree = parser.sum()
    parser.expect("$", "an arithmetic sign")
    return (label[:-1] if label else text).strip(), tree


def parse_condition(text: str, names: Collection[str]) -> list[tuple[Tree, str, Tree]]:
    """Each comparison of a chain such as `1 < mean(T) < 2`, as its sides and "<", ">" or "="."""
    parser = _Parser(text, names)
    left, comparisons = parser.sum(), list[tuple[Tree, str, Tree]]()
    while not comparisons or parser.accept("$") is None:
        sign = parser.expect("[<>=]=?", "a comparison, as in max(T) < 350,")
        comparisons.append((left, sign[0], left := parser.sum()))
    return comparisons


def leaves(tree: Tree) -> Iterator[Name | Reduction]:
    """The names and reductions that a tree's arithmetic acts on."""
    if isinstance(tree, Operation):
        for operand in tree.operands:
            yield from leaves(operand)
    elif not isinstance(tree, float):
        yield tree


class _Parser:
    def __init__(self, text: str, names: Collection[str]) -> None:
        if not isinstance(text, str) or len(text) > _MOST_CHARACTERS:
            raise InputError(
                f"A quantity is a text of up to {_MOST_CHARACTERS:,} characters, such as 'max(T)'."
            )
        self.text, self.names = text.translate(str.maketrans(_TYPOGRAPHY)), names
        self.position = self.steps = 0
        # The longest name is tried first, so that names may hold dots, spaces and signs without quotes.
        known = (re.escape(name) for name in sorted(names, key=len, reverse=True))
        self.known = f"(?:{'|'.join(known)})(?![\\w(])"

    def accept(self, pattern: str) -> str | None:
        found = re.compile(rf"\s*({pattern})").match(self.text, self.position)
        if found:
            self.position = found.end()
        return found[1] if found else None

    def expect(self, pattern: str, wanted: str) -> str:
        found = self.accept(pattern)
        if found is None:
            rest = self.text[self.position :].strip()
            self.fail(f"expected {wanted} " + (f"before {rest!r}." if rest else "at its end."))
        return found

    def fail(self, reason: str) -> NoReturn:
        raise InputError(f"Cannot read {self.text!r}: {reason}")

    def sum(self) -> Tree:
        tree = self.product()
        while sign := self.accept("[-+]"):
            tree = Operation(sign, (tree, self.product()))
        return tree

    def product(self) -> Tree:
        tree = self.signed()
        while sign := self.accept("[*/]"):
            tree = Operation(sign, (tree, self.signed()))
        return tree

    def signed(self) -> Tree:
        self.steps += 1
        if self.steps > _MOST_STEPS:
            self.fail(f"it has over {_MOST_STEPS} terms. Simplify it.")
        if sign := self.accept("[-+]"):
            return Operation("neg", (self.signed(),)) if sign == "-" else self.signed()
        tree = self.atom()
        return Operation("^", (tree, self.signed())) if self.accept(r"\^|\*\*") else tree

    def atom(self) -> Tree:
        if number := self.accept(rf"{_NUMBER}(?![\w.])"):
            return float(number)
        if name := self.accept(self.known):
            return Name(name, self.component())
        if opening := self.accept(r"\w*\s*\("):
            return self.call(opening[:-1].strip())
        name = self.expect(rf"{_QUOTED}|\w+", "a number, a name or a function").strip("\"'")
        if name not in self.names:
            self.fail(f"there is nothing called {name!r}. The model has {', '.join(self.names)}.")
        return Name(name, self.component())

    def call(self, function: str) -> Tree:
        if function.lower() not in ("", *FUNCTIONS, *REDUCTIONS):
            self.fail(f"{function} is no function. Use {', '.join(REDUCTIONS + FUNCTIONS)}.")
        function, operand = function.lower(), self.sum()
        if function in REDUCTIONS:
            return self.reduction(function, operand)
        self.expect(r"\)", "')'")
        return Operation(function, (operand,)) if function else operand

    def reduction(self, function: str, operand: Tree) -> Reduction:
        patch, box = None, []
        while self.accept(","):
            if axis := self.accept(r"\w+\s*="):
                box.append((axis[:-1].strip(), *self.range()))
            else:
                pattern = rf"{_QUOTED}|(?![-+.0-9\s]+[,)])[^,()=\s][^,()=]*" if patch is None else "(?!)"
                patch = self.expect(pattern, "one patch's name, or coordinates such as x=0.5 or x=0:1,")
        self.expect(r"\)", "',' or ')'")
        component = self.component() if function == "force" else None
        return Reduction(function, operand, patch and patch.strip().strip("\"'"), tuple(box), component)

    def range(self) -> tuple[float, float]:
        """`low:high`, either of which may be left out, or one number for both."""
        number = f"[-+]?{_NUMBER}"
        found = self.expect(rf"(?:{number})?\s*:\s*(?:{number})?|{number}", "a number or LOW:HIGH")
        ends = [end.strip() for end in found.split(":")]
        low, high = float(ends[0] or "-inf"), float(ends[-1] or "inf")
        return min(low, high), max(low, high)

    def component(self) -> str | None:
        found = self.accept(r"\.[a-zA-Z]\w*|\[[0-9]{1,6}\]")
        return found and found.strip(".[]")
