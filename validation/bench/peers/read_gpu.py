"""Prints what can be read from the GPU benchmark's kernels without a GPU, beside Triton's.

docs/gpu-check.md explains the columns.
"""

import argparse
import json
import re
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import triton
import triton_kernels

Result = dict[str, Any]


@dataclass(frozen=True)
class Architecture:
    sm: int
    # What one multiprocessor has.
    shared_bytes: int
    # ckw's default tiles. If they change, the counts of tensor-core instructions no longer agree.
    gemm: tuple[int, int, int]
    attention: tuple[int, int]
    warps: int


ARCHITECTURES = {
    "cuda-sm90a": Architecture(90, 228 << 10, gemm=(128, 256, 64), attention=(128, 128), warps=8),
    "cuda-sm80": Architecture(80, 164 << 10, gemm=(128, 128, 32), attention=(128, 32), warps=4),
}
COLUMNS = "{:9}{:>7}{:>8}{:>5}{:>6}{:>6}  {:10}{:16}{:7}{:>9}{:>11}  {}"
HEADINGS = [
    "",
    "groups",
    "threads",
    "regs",
    "stack",
    "warps",
    "dots",
    "loads",
    "stores",
    "conflicts",
    "sectors",
    "instructions",
]


@dataclass(frozen=True)
class Instruction:
    address: int
    opcode: str
    operands: str


def dump(cubin: Path) -> str:
    command = [triton.knobs.nvidia.cuobjdump.path, "-sass", "-res-usage", cubin]
    tools = {"PATH": str(Path(triton.knobs.nvidia.nvdisasm.path).parent)}
    return subprocess.run(command, env=tools, check=True, capture_output=True, text=True).stdout


def instructions(listing: str) -> list[Instruction]:
    lines = re.findall(r"/\*([0-9a-f]{4,})\*/\s+(?:@!?\w+\s+)?([\w.]+)(.*?);", listing)
    return [Instruction(int(address, 16), *rest) for address, *rest in lines if rest[0] != "NOP"]


def moved_bytes(code: list[Instruction]) -> int:
    """To and from global memory, by one thread."""
    bits = (
        re.search(r"\.[US]?(8|16|64|128)\b", i.opcode) for i in code if re.match(r"(LDG|STG)\b", i.opcode)
    )
    return sum(int(found[1]) // 8 if found else 4 for found in bits)


def tensor_instructions(code: list[Instruction]) -> int:
    return sum(i.opcode.startswith(("HMMA", "HGMMA")) for i in code)


def working_loops(code: list[Instruction]) -> list[list[Instruction]]:
    """The innermost loops that use tensor cores, or in a kernel without any, that move memory."""
    work = tensor_instructions if tensor_instructions(code) else moved_bytes
    branches = ((int(i.operands.split()[-1], 16), i.address) for i in code if i.opcode.startswith("BRA"))
    loops = {(to, end): [i for i in code if to <= i.address <= end] for to, end in branches if to < end}
    # A branch from past the last exit only returns from code that was moved out of line.
    last_exit = max(i.address for i in code if i.opcode == "EXIT")
    working = [span for span, body in loops.items() if work(body) and span[1] < last_exit]
    return [loops[a] for a in working if not any(a != b and a[0] <= b[0] and b[1] <= a[1] for b in working)]


def instruction_counts(code: list[Instruction]) -> str:
    loops = working_loops(code)
    if tensor_instructions(code):
        return " + ".join(f"{len(loop)} for {tensor_instructions(loop)} mma" for loop in loops)
    return " + ".join(f"{len(part)} for {moved_bytes(part)} B" for part in loops or [code])


def resident_warps(architecture: Architecture, threads: int, registers: int, shared_bytes: int) -> int:
    """On one multiprocessor. A thread takes registers in eights, and the driver 1 KiB for each group."""
    warps = threads // 32
    by_registers = 16384 // (32 * -(-registers // 8) * 8) * 4 // warps
    return warps * min(32, 64 // warps, by_registers, architecture.shared_bytes // (shared_bytes + 1024))


def widths(kernel: Result, writes: bool) -> str:
    tensors: dict[str, list[str]] = {}
    for access in kernel["accesses"]:
        if access["writes"] == writes:
            width = "T" if access["bytes"] > 16 else str(access["bytes"])
            tensors.setdefault(access["tensor"], []).append(width)
    return ",".join("+".join(sizes) for sizes in tensors.values())


def print_kernel(architecture: Architecture, label: str, kernel: Result, counts: tuple[object, str]) -> None:
    listing = dump(Path(kernel["cubin"]))
    code = instructions(listing)
    usage = dict(re.findall(r"(REG|STACK):(\d+)", listing))
    opcodes = Counter(i.opcode.split(".")[0] for i in code)
    methods = {"HGMMA": "wgmma", "HMMA": "mma", "UTMALDG": "TMA"}
    warps = resident_warps(architecture, kernel["threads"], int(usage["REG"]), kernel["shared_bytes"])
    dots = "+".join(name for opcode, name in methods.items() if opcodes[opcode])
    print(
        COLUMNS.format(
            label,
            kernel["groups"] or "",
            kernel["threads"],
            usage["REG"],
            usage["STACK"],
            warps,
            dots,
            widths(kernel, False),
            widths(kernel, True),
            *counts,
            instruction_counts(code),
        )
    )
    for reason in kernel["slow_paths"]:
        print(" " * 9 + reason)


def triton_peer(architecture: Architecture, case: Result) -> Any:
    """The same work in the same tiles, for one size of each operation that has a kernel here."""
    tma = architecture.sm >= 90
    dims = case["dims"]

    def matrix(rows: int, columns: int) -> str:
        return f"tensordesc<bf16[{rows},{columns}]>" if tma else "*bf16"

    constants: dict[str, object]
    match case["name"]:
        case "matmul-bf16-4096-4096-4096":
            m, n, k = architecture.gemm
            function, types = triton_kernels.whole_gemm, {"a": matrix(m, k), "b": matrix(k, n), "c": "*bf16"}
            constants = {"n": dims[1], "k": dims[2], "block_m": m, "block_n": n, "block_k": k, "tma": tma}
            options = {"num_warps": architecture.warps, "num_stages": 4}
        case "attention-bf16-1-32-8192-128":
            queries, keys = architecture.attention
            function = triton_kernels.attention
            types = {
                "q": matrix(queries, dims[3]),
                **dict.fromkeys("kv", matrix(keys, dims[3])),
                "y": "*bf16",
            }
            constants = {"length": dims[2], "size": dims[3], "queries": queries, "keys": keys, "tma": tma}
            options = {"num_warps": case["kernels"][0]["threads"] // 32 - 4 * tma, "num_stages": 3}
        case "softmax-bf16-16384-4096" | "layer_norm-bf16-16384-4096":
            function = getattr(triton_kernels, case["operation"])
            types = dict.fromkeys(function.arg_names[:-1], "*bf16")
            constants, options = {"length": dims[1]}, {"num_warps": case["kernels"][0]["threads"] // 32}
        case _:
            return None
    return triton_kernels.compile_for(architecture.sm, function, types, constants, **options)


def print_case(architecture: Architecture, results: list[Result], folder: Path) -> None:
    print(results[0]["name"])
    for result in results:
        sectors = f"{min(result['load_sector_use'], 1):.0%} {result['store_sector_use']:.0%}"
        for kernel in result["kernels"]:
            counts = (result["bank_conflicts"], sectors) if kernel is result["kernels"][-1] else ("", "")
            print_kernel(architecture, f" {result['form']}", kernel, counts)
    if peer := triton_peer(architecture, results[0]):
        cubin = folder / f"{results[0]['target']}-{results[0]['name']}-triton.cubin"
        cubin.write_bytes(peer.asm["cubin"])
        facts = {
            "cubin": cubin,
            "threads": 32 * peer.metadata.num_warps,
            "shared_bytes": peer.metadata.shared,
        }
        print_kernel(
            architecture, " Triton", facts | {"groups": 0, "accesses": [], "slow_paths": []}, ("", "")
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="what `ckw_gpu_bench --read` printed for one target")
    path = parser.parse_args().results
    cases: dict[str, list[Result]] = {}
    for result in map(json.loads, path.read_text().splitlines()):
        cases.setdefault(result["name"], []).append(result)
    print(f"{result['target']}, beside Triton {triton.__version__}")
    print(COLUMNS.format(*HEADINGS))
    for results in cases.values():
        print_case(ARCHITECTURES[result["target"]], results, path.parent)


if __name__ == "__main__":
    main()
