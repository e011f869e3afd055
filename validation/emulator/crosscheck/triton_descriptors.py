"""Prints the wgmma descriptors that Triton makes for tiles loaded by TMA. Needs no GPU.

Each line is one operand of one wgmma on bf16: the descriptor, whether it is MN-major, its extent
along M or N, its first k, the tensor map's swizzle in bytes, the box's inner size in elements, and
the shared address of each box along the inner dimension.
"""

import operator
import re
from collections.abc import Callable, Iterator
from typing import Any

import triton
import triton.language as tl

M = 64
SHARED_BASE = 1024

# The instructions that addresses are made with. A shuffle only broadcasts a warp's number.
OPERATIONS: dict[str, Callable[..., int]] = {
    "mov": lambda x: x,
    "cvt": lambda x: x,
    "shfl": lambda x, *_: x,
    "add": operator.add,
    "or": operator.or_,
    "and": operator.and_,
    "shl": operator.lshift,
    "shr": operator.rshift,
    "bfe": lambda x, first, bits: x >> first & (1 << bits) - 1,
}


def kernel(
    a: tl.tensor_descriptor, b: tl.tensor_descriptor, c: tl.tensor, n: tl.constexpr, mn_major: tl.constexpr
) -> None:
    x = a.load([0, 0])
    y = b.load([0, 0])
    product = tl.dot(x.T, y) if mn_major else tl.dot(x, y.T)
    tl.store(c + tl.arange(0, 64)[:, None] * n + tl.arange(0, n)[None, :], product)


def compile_dot(n: int, k: int, mn_major: bool) -> Any:
    def tile(extent: int) -> str:
        return f"tensordesc<bf16{[k, extent] if mn_major else [extent, k]}>"

    constants = {"n": n, "mn_major": mn_major}
    signature = {"a": tile(M), "b": tile(n), "c": "*fp32"} | dict.fromkeys(constants, "constexpr")
    source = triton.compiler.ASTSource(triton.jit(kernel), signature, constants)
    return triton.compile(source, target=triton.backends.compiler.GPUTarget("cuda", 90, 32))


def evaluate(ptx: str, thread: int) -> dict[str, int]:
    """The registers whose values follow from the thread's number. Each is assigned once."""
    values = {"global_smem": SHARED_BASE, "%tid.x": thread}
    for name, result, text in re.findall(r"^\s*(\w+)\.\S+\s+(%\w+), ([^;]+);", ptx, re.MULTILINE):
        words = text.split(", ")
        inputs = [int(w) if re.fullmatch(r"-?\d+", w) else values.get(w) for w in words]
        if name in OPERATIONS and None not in inputs:
            values[result] = OPERATIONS[name](*inputs)
    return values


def records(n: int, k: int, mn_major: bool) -> Iterator[list[int]]:
    compiled = compile_dot(n, k, mn_major)
    ptx = compiled.asm["ptx"]
    warps = [evaluate(ptx, thread) for thread in range(0, 128, 32)]
    loads = re.findall(r"cp\.async\.bulk\.tensor\S+ \[(%\w+)\], \[%\w+, \{(%\w+),", ptx)
    steps = re.findall(r"wgmma\.mma_async\S+ \{.*\}, (%\w+), (%\w+),", ptx)
    for operand, extent in enumerate([M, n]):
        address, inner = loads[operand]
        boxes = {warp[inner]: warp[address] for warp in warps}
        tensor_map = compiled.metadata.tensordesc_meta[operand]
        layout = [16 << tensor_map["swizzle"], tensor_map["block_size"][1]]
        layout += [boxes[x] for x in sorted(boxes)]
        for step, descriptors in enumerate(steps):
            yield [warps[0][descriptors[operand]] % 2**64, int(mn_major), extent, 16 * step, *layout]


def main() -> None:
    for mn_major in (False, True):
        for n, k in [(16, 16), (32, 32), (128, 64), (256, 128)]:
            for record in records(n, k, mn_major):
                print(*record)


if __name__ == "__main__":
    main()
