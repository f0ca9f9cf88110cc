"""Counts from the text of a program that XLA has compiled for a GPU."""

import collections
import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

_COMPUTATION = re.compile(r"^(ENTRY )?%([\w.\-]+) .*\{\n((?:.*\n)*?)\}", re.MULTILINE)
_INSTRUCTION = re.compile(r"^\s*(?:ROOT )?%([\w.\-]+) = (.*?) ([a-z][a-z\-]*)\((.*)$", re.MULTILINE)
_FREE = "parameter constant tuple get-tuple-element bitcast while conditional call after-all"
_BYTES = {"f32": 4, "bf16": 2}


class Instruction(NamedTuple):
    name: str
    shape: str
    kind: str
    rest: str


class Module:
    def __init__(self, text: str) -> None:
        self.computations: dict[str, list[Instruction]] = {}
        for entry, name, body in _COMPUTATION.findall(text):
            self.computations[name] = [Instruction(*found) for found in _INSTRUCTION.findall(body)]
            self.entry = name if entry else getattr(self, "entry", name)

    def executed(self, name: str = "", times: int = 1) -> Iterator[tuple[Instruction, int]]:
        """Each instruction, and how often a call runs it.

        A loop of unknown length counts as one turn, and a choice as all its branches.
        """
        for each in self.computations[name or self.entry]:
            yield each, times
            if each.kind in ("while", "conditional", "call"):
                called = re.search(
                    r"(?:body|to_apply|branch_computations)=(\{[^}]*|\S+)", each.rest
                )
                for inner in re.findall(r"%([\w.\-]+)", called[1] if called else ""):
                    yield from self.executed(inner, times * (_turns(each) or 1))

    def counts(self, steps: int = 1) -> dict[str, Any]:
        """For each of the `steps` of a call, apart from the waits, which are for the whole call."""
        launches, waits, reduced = 0, 0, []
        products: collections.Counter[str] = collections.Counter()
        for each, times in self.executed():
            launches += times * (each.kind not in _FREE.split() and not each.kind.endswith("-done"))
            waits += times * (
                each.kind == "conditional" or (each.kind == "while" and not _turns(each))
            )
            if each.kind in ("all-reduce", "all-reduce-start"):
                reduced.append((times, _size(each.shape)))
            for precision in self._products(each):
                products[precision] += times
        return {
            "launches": launches / steps,
            "places_that_wait": waits,
            "all_reduces": sum(times for times, _ in reduced) / steps,
            "all_reduced_bytes": sum(times * size for times, size in reduced) / steps,
            "products": {precision: n / steps for precision, n in sorted(products.items())},
        }

    def _products(self, each: Instruction) -> Iterator[str]:
        """The precision of each matrix product in an instruction."""
        if each.kind == "dot" or re.search(r"__cublas\$(gemm|lt)", each.rest):
            operand = re.findall(r"%([\w.\-]+)", each.rest)[0]
            shape = next(
                i.shape for c in self.computations.values() for i in c if i.name == operand
            )
            exact = "highest" in each.rest.partition("metadata=")[0] or "HIGHEST" in each.rest
            yield "bfloat16" if shape.startswith("bf16") else "float32" if exact else "tf32"
        for name in re.findall(r"calls=%([\w.\-]+)", each.rest):
            for inner in self.computations[name]:
                yield from self._products(inner)


def _turns(loop: Instruction) -> int:
    known = re.search(r'"known_trip_count":\{"n":"(\d+)"', loop.rest)
    return int(known[1]) if known else 0


def _size(shape: str) -> int:
    arrays = re.findall(r"(\w+)\[([\d,]*)\]", shape)
    return sum(_BYTES[t] * math.prod(map(int, filter(None, n.split(",")))) for t, n in arrays)
