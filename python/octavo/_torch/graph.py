"""Builds the graphs that the program reads. docs/checkpoint-format.md describes them.

A value here has the shape that PyTorch gave it for one text with no padding. The program holds it
with a first axis more, for the examples, and with every length padded. So whatever reads along a
length is masked here. A loss is the same, with the step's rows as the length of a single example.
"""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

LARGEST = 3e38  # It stands for infinity.


class Unsupported(Exception):
    """Completes "Octavo cannot train this, since it ...". A second line has the cure."""


@dataclass(frozen=True)
class Length:
    """The size of an axis that has a place for each token, and so many more."""

    offset: int = 0


Size = int | Length
Shape = tuple[Size, ...]


class Reach(enum.IntEnum):
    """How a value of a loss depends on the logits."""

    NONE = 0
    OWN_ROW = 1
    SUM = 2  # Of a term for each row.
    TANGLED = 3


@dataclass(frozen=True)
class Value:
    graph: Graph
    node: int
    shape: Shape
    varies: bool  # Among the examples. Otherwise its first axis has one place.
    reach: Reach = Reach.NONE

    def __add__(self, other: Operand) -> Value:
        return self.graph.elementwise("add", self, other)

    def __sub__(self, other: Operand) -> Value:
        return self.graph.elementwise("sub", self, other)

    def __mul__(self, other: Operand) -> Value:
        return self.graph.elementwise("mul", self, other)

    def __truediv__(self, other: Operand) -> Value:
        return self.graph.elementwise("div", self, other)

    def __lt__(self, other: Operand) -> Value:
        return self.graph.elementwise("less", self, other)

    def __gt__(self, other: Operand) -> Value:
        return self.graph.elementwise("less", other, self)

    def __rsub__(self, other: float) -> Value:
        return self.graph.elementwise("sub", other, self)

    def __rtruediv__(self, other: float) -> Value:
        return self.graph.elementwise("div", other, self)

    def __neg__(self) -> Value:
        return self * -1

    __radd__, __rmul__ = __add__, __mul__

    def equals(self, other: Operand) -> Value:
        return self.graph.elementwise("equal", self, other)

    def where(self, if_true: Operand, if_false: Operand) -> Value:
        return self.graph.elementwise("where", self, if_true, if_false)

    def apply(self, function: str) -> Value:
        return self.graph.elementwise(function, self)

    # ---- Shapes

    def _then(self, op: str, result: Shape, **members: Any) -> Value:
        return self.graph.add(op, [self], result, **members)

    def reshape(self, shape: Sequence[Size]) -> Value:
        if tuple(shape) == self.shape:
            return self
        if between_lengths(shape) != between_lengths(self.shape):
            raise Unsupported(
                "reshapes the tokens into other axes\nuse transpose or permute to move their axis"
            )
        return self._then("reshape", tuple(shape), shape=held_shape(shape, self.varies))

    def unsqueeze(self, axis: int) -> Value:
        return self.reshape((*self.shape[:axis], 1, *self.shape[axis:]))

    def with_rank(self, rank: int) -> Value:
        return self.reshape((1,) * (rank - len(self.shape)) + self.shape)

    def broadcast(self, shape: Sequence[Size], varies: bool = False) -> Value:
        varies = varies or self.varies
        if (tuple(shape), varies) == (self.shape, self.varies):
            return self
        wide = self.with_rank(len(shape))
        return replace(
            wide._then("broadcast", tuple(shape), shape=held_shape(shape, varies)), varies=varies
        )

    def transpose(self, order: Sequence[int]) -> Value:
        shape = tuple(self.shape[axis] for axis in order)
        return self._then("transpose", shape, order=[0, *(axis + 1 for axis in order)])

    def moved_last(self, axis: int) -> Value:
        return self.transpose([*(a for a in range(len(self.shape)) if a != axis), axis])

    def slice(self, axis: int, start: int, size: Size) -> Value:
        if size == self.shape[axis]:
            return self
        shape = (*self.shape[:axis], size, *self.shape[axis + 1 :])
        part = self._then("slice", shape, axis=axis + 1, start=start, size=held_size(size))
        return part.tangled() if isinstance(self.shape[axis], Length) else part

    def pad(self, axis: int, before: int, after: int, value: float = 0) -> Value:
        def margin(size: int) -> list[Value]:
            shape = (*self.shape[:axis], size, *self.shape[axis + 1 :])
            return [self.graph.number(value).broadcast(shape)] if size else []

        return self.graph.concatenate(
            [*margin(before), self.masked([axis], value), *margin(after)], axis, pads=True
        )

    def tangled(self) -> Value:
        return replace(self, reach=Reach.TANGLED) if self.reach else self

    # ---- Reading along an axis

    def masked(self, axes: Sequence[int], fill: Operand) -> Value:
        """With `fill` in the padding of those axes."""
        x = self
        for axis in axes:
            if isinstance(size := self.shape[axis], Length):
                x = (self.indices(axis) < self.graph.count(size)).where(x, fill)
        return x

    def indices(self, axis: int) -> Value:
        places = self.graph.iota(self.shape[axis])
        return places.reshape(places.shape + (1,) * (len(self.shape) - axis - 1))

    def _without(self, axis: int) -> Shape:
        return self.shape[:axis] + self.shape[axis + 1 :]

    def sum(self, axes: Sequence[int]) -> Value:
        """The axes stay, with one place each, as they do in the next two."""
        x = self
        for axis in axes:
            total = x.masked([axis], 0)._then("sum", x._without(axis), axis=axis + 1)
            if isinstance(x.shape[axis], Length) and total.reach is Reach.OWN_ROW:
                total = replace(total, reach=Reach.SUM)
            x = total.unsqueeze(axis)
        return x

    def mean(self, axes: Sequence[int], correction: float = 0) -> Value:
        count = math.prod(self.graph.count(self.shape[axis]) for axis in axes)
        return self.sum(axes) / (count - correction)

    def max(self, axes: Sequence[int]) -> Value:
        x = self
        for axis in axes:
            rest = x._without(axis)
            top = x.masked([axis], -LARGEST).moved_last(axis)._then("max", (*rest, 1))
            if isinstance(x.shape[axis], Length):
                top = top.tangled()
            x = top.reshape(rest).unsqueeze(axis)
        return x

    def take(self, axis: int, index: Value) -> Value:
        """As torch.gather, where the two broadcast in all other axes."""
        x = self.moved_last(axis).unsqueeze(axis)
        last = len(self.shape)
        picked = x.indices(last).equals(index.unsqueeze(last)).where(x, 0).sum([last])
        return picked.reshape(picked.shape[:-1])


Operand = Value | float


def held_size(size: Size) -> int | list[int]:
    return [size.offset] if isinstance(size, Length) else size


def held_shape(shape: Sequence[Size], varies: bool) -> list[Any]:
    return ["examples" if varies else 1, *map(held_size, shape)]


def between_lengths(shape: Sequence[Size]) -> list[Size]:
    """With the other axes multiplied together."""
    parts: list[Size] = [1]
    for size in shape:
        last = parts[-1]
        if isinstance(size, int) and isinstance(last, int):
            parts[-1] = last * size
        else:
            parts += [size, 1]
    return parts


def common_shape(shapes: Sequence[Shape]) -> Shape:
    rank = max(map(len, shapes))
    wide = [(1,) * (rank - len(shape)) + shape for shape in shapes]
    return tuple(
        next((size for size in sizes if size != 1), 1) for sizes in zip(*wide, strict=True)
    )


def reach_of(op: str, inputs: Sequence[Value], shape: Shape) -> Reach:
    reaches = [x.reach for x in inputs]
    most, lengths = (
        max(reaches, default=Reach.NONE),
        sum(isinstance(size, Length) for size in shape),
    )
    if most is Reach.SUM:
        is_linear = op in ("add", "sub", "reshape", "transpose", "sum", "slice", "concatenate") or (
            reaches.count(Reach.SUM) == 1 and (op == "mul" or op == "div" and reaches[0] is most)
        )
        return most if is_linear and lengths == 0 else Reach.TANGLED
    return Reach.TANGLED if most and lengths > 1 else most


class Graph:
    def __init__(self) -> None:
        self.nodes: list[dict[str, Any]] = []
        self.squares = 0  # The values that have two lengths.

    def add(self, op: str, inputs: Sequence[Value], shape: Shape, /, **members: Any) -> Value:
        self.nodes.append({"op": op, "in": [x.node for x in inputs], **members})
        self.squares += sum(isinstance(size, Length) for size in shape) > 1
        varies = any(x.varies for x in inputs)
        return Value(self, len(self.nodes) - 1, shape, varies, reach_of(op, inputs, shape))

    def input(self, name: str, index: int, shape: Shape, varies: bool = True) -> Value:
        given = self.add("input", [], shape, name=name, index=index)
        shaped = self.add("reshape", [given], shape, shape=held_shape(shape, varies))
        return replace(
            shaped, varies=varies, reach=Reach.OWN_ROW if name == "logits" else Reach.NONE
        )

    def constant(self, values: Sequence[float], shape: Shape) -> Value:
        finite = [max(-LARGEST, min(float(value), LARGEST)) for value in values]
        return self.add("constant", [], shape, values=finite, shape=held_shape(shape, False))

    def number(self, value: Operand) -> Value:
        return value if isinstance(value, Value) else self.constant([value], ())

    def iota(self, size: Size) -> Value:
        flat = self.add("iota", [], (size,), size=held_size(size))
        return self.add("reshape", [flat], (size,), shape=held_shape((size,), False))

    def count(self, size: Size) -> Any:
        """The places of an axis that are not padding. A text too short for a filter keeps one."""
        if isinstance(size, int):
            return size
        own = self.input("length", 0, ()) + size.offset
        return own if size.offset >= 0 else (own < 1).where(1, own)

    def elementwise(self, op: str, *operands: Operand) -> Value:
        values = [self.number(x) for x in operands]
        shape = common_shape([x.shape for x in values])
        return self.add(op, [x.with_rank(len(shape)) for x in values], shape)

    def concatenate(self, parts: Sequence[Value], axis: int, pads: bool = False) -> Value:
        sizes = [part.shape[axis] for part in parts]
        lengths = [size for size in sizes if isinstance(size, Length)]
        if len(lengths) > 1 or lengths and not pads and isinstance(sizes[-1], int):
            raise Unsupported("puts something after a text's tokens\njoin them along another axis")
        total = sum(size if isinstance(size, int) else size.offset for size in sizes)
        first, varies = parts[0].shape, any(part.varies for part in parts)
        shape = (*first[:axis], Length(total) if lengths else total, *first[axis + 1 :])
        wide = [part.broadcast(part.shape, varies) for part in parts]
        whole = self.add("concatenate", wide, shape, axis=axis + 1)
        return whole.tangled() if lengths else whole

    def matmul(self, a: Value, b: Value) -> Value:
        """Of two that have at least two axes."""
        a, b = a.masked([len(a.shape) - 1], 0), b.masked([len(b.shape) - 2], 0)
        batch, varies = common_shape([a.shape[:-2], b.shape[:-2]]), a.varies or b.varies
        both = [x.broadcast(batch + x.shape[-2:], varies) for x in (a, b)]
        product = self.add("matmul", both, (*batch, a.shape[-2], b.shape[-1]))
        return product.tangled() if isinstance(a.shape[-1], Length) else product

    def plain(self, x: Value) -> Value:
        """One that does not vary, without its first axis."""
        return self.add("reshape", [x], x.shape, shape=held_shape(x.shape, False)[1:])

    def finish(self, result: Value) -> list[dict[str, Any]]:
        """The nodes that lead to `result`, of which like ones are joined."""
        needed = {result.node}
        for index in range(result.node, -1, -1):
            if index in needed:
                needed.update(self.nodes[index]["in"])
        places: dict[int, int] = {}
        known: dict[str, int] = {}
        nodes: list[dict[str, Any]] = []
        for index in sorted(needed):
            node = self.nodes[index] | {"in": [places[i] for i in self.nodes[index]["in"]]}
            places[index] = known.setdefault(repr(node), len(nodes))
            if places[index] == len(nodes):
                nodes.append(node)
        return nodes
