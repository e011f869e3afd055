"""Times a bf16 GEMM from its description to a cubin, in ckw and in Triton. No GPU is needed.

Both take dense row-major matrices whose sizes are run-time multiples of 16, mask their edges, and
order their blocks in bands. Each runs in one process, once untimed and then in turns, with no cache.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import triton
from triton_kernels import compile_for, gemm


@dataclass(frozen=True)
class Case:
    sm: int
    m: int
    n: int
    k: int
    warps: int
    stages: int


# Triton gets as many warps as multiply in ckw's kernel.
CASES = [
    Case(90, 128, 256, 64, 8, 4),
    Case(90, 128, 128, 64, 8, 4),
    Case(90, 128, 64, 64, 8, 4),
    Case(80, 128, 128, 32, 4, 4),
]


def time_triton(case: Case) -> float:
    tile = {"block_m": case.m, "block_n": case.n, "block_k": case.k}
    signature = dict.fromkeys("abc", "*bf16") | dict.fromkeys("mnk", "i32")
    start = time.perf_counter()
    kernel = compile_for(case.sm, gemm, signature, tile, num_warps=case.warps, num_stages=case.stages)
    seconds = time.perf_counter() - start
    if ("wgmma" if case.sm == 90 else "mma.sync") not in kernel.asm["ptx"]:
        raise RuntimeError("Triton's kernel does not use the tensor cores")
    return seconds


def time_ckw(ckw: "subprocess.Popen[str]", case: Case) -> float:
    if ckw.stdin is None or ckw.stdout is None:
        raise RuntimeError("ckw's process has no pipes")
    print("cuda-sm90a" if case.sm == 90 else "cuda-sm80", case.m, case.n, case.k, file=ckw.stdin, flush=True)
    writing, compiling, method = ckw.stdout.readline().split()
    if method != ("wgmma" if case.sm == 90 else "mma"):
        raise RuntimeError(f"ckw's kernel uses {method}")
    return float(writing) + float(compiling)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the built ckw_gemm_to_cubin")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(TRITON_CACHE_DIR=cache, TRITON_ALWAYS_COMPILE="1", CUDA_CACHE_DISABLE="1")
        pipe = subprocess.PIPE
        with subprocess.Popen([arguments.program], stdin=pipe, stdout=pipe, text=True) as ckw:
            time_ckw(ckw, CASES[0])
            time_triton(CASES[0])
            print(f"Triton {triton.__version__}; medians of {arguments.rounds}")
            for case in CASES:
                times = [(time_ckw(ckw, case), time_triton(case)) for _ in range(arguments.rounds)]
                ours, theirs = (statistics.median(column) for column in zip(*times, strict=True))
                print(
                    f"sm_{case.sm} {case.m} x {case.n} x {case.k}: ckw {ours * 1e3:.0f} ms, "
                    f"Triton {theirs * 1e3:.0f} ms, ratio {ours / theirs:.2f}"
                )


if __name__ == "__main__":
    main()
