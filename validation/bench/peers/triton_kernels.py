"""Triton's kernels for the comparisons, and compiling them without a GPU."""

from collections.abc import Mapping
from typing import Any

import triton
import triton.language as tl


def compile_for(
    sm: int, function: Any, types: Mapping[str, str], constants: Mapping[str, object], **options: int
) -> Any:
    """`types` has the run-time arguments in order. Addresses and integers are multiples of 16."""
    aligned = {(i,): [["tt.divisibility", 16]] for i, kind in enumerate(types.values()) if "<" not in kind}
    signature = {**types, **dict.fromkeys(constants, "constexpr")}
    return triton.compile(
        triton.compiler.ASTSource(function, signature, constants, aligned),
        target=triton.backends.compiler.GPUTarget("cuda", sm, 32),
        options={"enable_fp_fusion": True, **options},
    )


@triton.jit  # type: ignore[untyped-decorator, unused-ignore]
def gemm(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    block_m: tl.constexpr,
    block_n: tl.constexpr,
    block_k: tl.constexpr,
) -> None:
    across = tl.cdiv(n, block_n)
    work = tl.program_id(0)
    row, column = tl.swizzle2d(work // across, work % across, tl.cdiv(m, block_m), across, 8)
    rows = (row * block_m + tl.arange(0, block_m))[:, None]
    columns = (column * block_n + tl.arange(0, block_n))[None, :]
    sums = tl.zeros((block_m, block_n), tl.float32)
    for start in range(0, k, block_k):
        depth = start + tl.arange(0, block_k)
        left = tl.load(a + rows * k + depth[None, :], (rows < m) & (depth[None, :] < k), 0.0)
        right = tl.load(b + depth[:, None] * n + columns, (depth[:, None] < k) & (columns < n), 0.0)
        sums = tl.dot(left, right, sums)
    tl.store(c + rows * n + columns, sums.to(tl.bfloat16), (rows < m) & (columns < n))


@triton.jit  # type: ignore[untyped-decorator, unused-ignore]
def block_of(
    x: tl.tensor,
    row: tl.tensor,
    column: tl.tensor,
    rows: tl.constexpr,
    columns: tl.constexpr,
    stride: tl.constexpr,
    tma: tl.constexpr,
) -> tl.tensor:
    """`x` is a tensor descriptor with `tma`, and else a pointer."""
    if tma:
        block = x.load([row, column])
    else:
        block = tl.load(
            x + (row + tl.arange(0, rows))[:, None] * stride + column + tl.arange(0, columns)[None, :]
        )
    return block


@triton.jit  # type: ignore[untyped-decorator, unused-ignore]
def store_block(
    y: tl.tensor, row: tl.tensor, column: tl.tensor, stride: tl.constexpr, block: tl.tensor
) -> None:
    rows = row + tl.arange(0, block.shape[0])
    tl.store(
        y + rows[:, None] * stride + column + tl.arange(0, block.shape[1])[None, :], block.to(tl.bfloat16)
    )


@triton.jit  # type: ignore[untyped-decorator, unused-ignore]
def whole_gemm(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    n: tl.constexpr,
    k: tl.constexpr,
    block_m: tl.constexpr,
    block_n: tl.constexpr,
    block_k: tl.constexpr,
    tma: tl.constexpr,
) -> None:
    """The sizes are constant multiples of the blocks, so nothing is masked."""
    row, column = tl.program_id(0) * block_m, tl.program_id(1) * block_n
    sums = tl.zeros((block_m, block_n), tl.float32)
    for start in range(0, k, block_k):
        sums = tl.dot(
            block_of(a, row, start, block_m, block_k, k, tma),
            block_of(b, start, column, block_k, block_n, n, tma),
            sums,
        )
    store_block(c, row, column, n, sums)


@triton.jit  # type: ignore[untyped-decorator, unused-ignore]
def attention(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    y: tl.tensor,
    length: tl.constexpr,
    size: tl.constexpr,
    queries: tl.constexpr,
    keys: tl.constexpr,
    tma: tl.constexpr,
) -> None:
    head = tl.program_id(1) * length
    row = head + tl.program_id(0) * queries
    own = block_of(q, row, 0, queries, size, size, tma)
    to_base_2 = 1.4426950408889634 * size**-0.5
    peak = tl.full((queries,), -1e30, tl.float32)
    total = tl.zeros((queries,), tl.float32)
    sums = tl.zeros((queries, size), tl.float32)
    for start in range(0, length, keys):
        scores = tl.dot(own, block_of(k, head + start, 0, keys, size, size, tma).T)
        following = tl.maximum(peak, tl.max(scores, 1) * to_base_2)
        weights = tl.exp2(scores * to_base_2 - following[:, None])
        decay = tl.exp2(peak - following)
        total = total * decay + tl.sum(weights, 1)
        peak = following
        sums = tl.dot(
            weights.to(tl.bfloat16),
            block_of(v, head + start, 0, keys, size, size, tma),
            sums * decay[:, None],
        )
    store_block(y, row, 0, size, sums / total[:, None])


@triton.jit  # type: ignore[untyped-decorator, unused-ignore]
def softmax(x: tl.tensor, y: tl.tensor, length: tl.constexpr) -> None:
    at = tl.program_id(0) * length + tl.arange(0, length)
    values = tl.load(x + at).to(tl.float32)
    powers = tl.exp(values - tl.max(values, 0))
    tl.store(y + at, powers / tl.sum(powers, 0))


@triton.jit  # type: ignore[untyped-decorator, unused-ignore]
def layer_norm(x: tl.tensor, scale: tl.tensor, bias: tl.tensor, y: tl.tensor, length: tl.constexpr) -> None:
    columns = tl.arange(0, length)
    at = tl.program_id(0) * length + columns
    values = tl.load(x + at).to(tl.float32)
    centred = values - tl.sum(values, 0) / length
    normal = centred * tl.rsqrt(tl.sum(centred * centred, 0) / length + 1e-5)
    tl.store(y + at, normal * tl.load(scale + columns) + tl.load(bias + columns))


@triton.jit  # type: ignore[untyped-decorator, unused-ignore]
def add_exp(a: tl.tensor, b: tl.tensor, y: tl.tensor, n: tl.tensor) -> None:
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(y + at, tl.exp(tl.load(a + at, at < n) + tl.load(b + at, at < n)), at < n)
