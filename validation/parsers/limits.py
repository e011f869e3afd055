"""Holds the ckw command to docs/limits.md, under a 2 GiB cap on its address space.

usage: limits.py CKW [past] [at] [growth]
"""

import json
import os
import resource
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MEMORY_CAP = 2 << 30
MAX_GRAPH_NODES = 250_000
REFUSAL_SECONDS = 20
# Of the cost at ten times the size. A quadratic one would be 100.
MOST_GROWTH = 20

Json = dict[str, Any]
# Writes files to the current folder, and gives the command's arguments.
Case = Callable[[], list[str]]


@dataclass
class Outcome:
    status: int
    message: str
    seconds: float
    mebibytes: float


def cap_resources() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (600, 600))


def run(ckw: Path, arguments: list[str]) -> Outcome:
    """GNU time measures, as a child of this process would inherit its peak memory."""
    done = subprocess.run(
        ["/usr/bin/time", "--quiet", "--format=%U %S %M", "--output=usage", ckw, *arguments],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        env=os.environ | {"CKW_CACHE_DIR": "off"},
        preexec_fn=cap_resources,
        text=True,
        check=False,
    )
    user, system, kibibytes = map(float, Path("usage").read_text().split())
    return Outcome(done.returncode, done.stderr.strip(), user + system, kibibytes / 1024)


def explain(name: str, content: bytes) -> list[str]:
    Path(name).write_bytes(content)
    return ["explain", name, "--target", "opencl-cpu"]


# Graph files.


def graph(nodes: Iterable[Json], shape: Iterable[Any] = ("n", 8), **others: Any) -> list[str]:
    """The input is t0, and the output is the last node's."""
    listed = list(nodes)
    inputs = {"t0": {"dtype": "f32", "shape": list(shape)}}
    document = {"version": 1, "inputs": inputs, "nodes": listed, "outputs": listed[-1]["out"]} | others
    return explain("graph.json", json.dumps(document).encode())


def chain(op: str, count: int, arity: int = 1, **attributes: Any) -> list[Json]:
    return [{"op": op, "in": [f"t{i}"] * arity, "out": f"t{i + 1}"} | attributes for i in range(count)]


def layers(count: int) -> list[str]:
    """Each is a product, a sum and a softmax."""
    nodes: list[Json] = []
    for i in range(count):
        nodes.append({"op": "matmul", "in": [f"t{i}", "w"], "out": f"p{i}"})
        nodes.append({"op": "add", "in": [f"p{i}", f"t{i}"], "out": f"s{i}"})
        nodes.append({"op": "softmax", "in": f"s{i}", "out": f"t{i + 1}"})
    return graph(nodes, constants={"w": {"dtype": "f32", "value": [[0.5] * 8] * 8}})


def branches(count: int) -> list[str]:
    """Each reads the input, and is an output."""
    nodes = [{"op": "add", "in": ["t0", i], "out": f"y{i}"} for i in range(count)]
    return graph(nodes, outputs=[node["out"] for node in nodes])


def different_kernels(count: int) -> list[str]:
    nodes: list[Json] = []
    for i in range(count):
        nodes.append({"op": "cumsum", "in": f"t{i}", "out": f"s{i}"})
        nodes.append({"op": "add", "in": [f"s{i}", i], "out": f"t{i + 1}"})
    return graph(nodes)


def splits(count: int, parts: int) -> list[str]:
    node = {"op": "split", "in": "t0", "sizes": [1] * parts}
    return graph((node | {"out": [f"{i} {j}" for j in range(parts)]} for i in range(count)), [parts])


def write_npy(elements: int, present: int) -> None:
    header = repr({"descr": "<f4", "fortran_order": False, "shape": (elements,)}).encode()
    Path("w.npy").write_bytes(b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + bytes(4 * present))


def npy(elements: int, present: int, constants: Iterable[Json] = ({},)) -> list[str]:
    write_npy(elements, present)
    named = {f"w{i}": {"file": "w.npy"} | constant for i, constant in enumerate(constants)}
    return graph([{"op": "add", "in": ["t0", "w0"], "out": "y"}], [1], constants=named)


def squarings(count: int) -> Any:
    dim: Any = {"add": ["n", 1]}
    for _ in range(count):
        dim = {"mul": [dim, dim]}
    return dim


# ONNX models, in protobuf's wire format. The numbers are those of the fields in onnx.proto.


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def node(op: str, inputs: Iterable[str], output: str, *attributes: bytes) -> bytes:
    lists = b"".join([*(field(1, name) for name in inputs), *(field(5, each) for each in attributes)])
    return lists + field(2, output) + field(4, op)


def initializer(name: str, type_code: int, dims: Iterable[int], data: bytes) -> bytes:
    return field(
        5, b"".join(field(1, dim) for dim in dims) + field(2, type_code) + field(8, name) + field(9, data)
    )


OPSET = field(2, 17)


def model(nodes: Iterable[bytes], output: str, in_graph: bytes = b"", functions: bytes = b"") -> list[str]:
    """The input is t0, f32[4096, 1, 8]."""
    shape = b"".join(field(1, field(1, dim)) for dim in (4096, 1, 8))
    ports = field(11, field(1, "t0") + field(2, field(1, field(1, 1) + field(2, shape)))) + field(
        12, field(1, output)
    )
    body = b"".join(field(1, each) for each in nodes) + ports + in_graph
    return explain("model.onnx", field(7, body) + field(8, OPSET) + functions)


def onnx_layers(count: int) -> list[str]:
    nodes = []
    for i in range(count):
        nodes.append(node("MatMul", [f"t{i}", f"w{i}"], f"p{i}"))
        nodes.append(node("Add", [f"p{i}", f"t{i}"], f"s{i}"))
        nodes.append(node("Softmax", [f"s{i}"], f"t{i + 1}"))
    return model(
        nodes, f"t{count}", b"".join(initializer(f"w{i}", 1, (8, 8), bytes(256)) for i in range(count))
    )


def doubling_functions(depth: int, innermost: bytes) -> list[str]:
    """Each calls the one before it twice."""
    bodies = [[innermost]] + [[node(f"F{i}", "x", "h"), node(f"F{i}", "h", "y")] for i in range(depth)]
    ports = field(4, "x") + field(5, "y") + field(9, OPSET)
    functions = (
        field(1, f"F{i}") + ports + b"".join(field(7, n) for n in body) for i, body in enumerate(bodies)
    )
    return model(
        [node(f"F{depth}", ["t0"], "y")], "y", functions=b"".join(field(25, each) for each in functions)
    )


def nested_branches(depth: int) -> list[str]:
    inner = node("Relu", ["t0"], "y")
    for _ in range(depth):
        inner = node("If", ["t0"], "y", field(1, "then_branch") + field(20, 5) + field(6, field(1, inner)))
    return model([inner], "y")


def recurrent_layers(count: int) -> list[str]:
    nodes = (node("LSTM", ["t0", "w", "w"], f"y{i}") for i in range(count))
    return model(nodes, "y0", initializer("w", 1, (1, 32, 8), bytes(1024)))


def filled(*dims: int) -> list[str]:
    shape = initializer("shape", 7, [len(dims)], struct.pack(f"<{len(dims)}q", *dims))
    return model([node("ConstantOfShape", ["shape"], "y")], "y", shape)


# Manifests and tuning results.


def folder(ckw: Path, count: int) -> list[str]:
    layers(count)
    subprocess.run([ckw, "generate", "graph.json", "--quiet", "-t", "opencl-cpu", "-o", "folder"], check=True)
    return ["explain", "folder"]


def bad_manifest(content: bytes) -> list[str]:
    Path("bad").mkdir(exist_ok=True)
    Path("bad/manifest.json").write_bytes(content)
    return ["explain", "bad"]


def tuning(content: bytes) -> list[str]:
    Path("tuning.json").write_bytes(content)
    return ["tune", "--merge", "tuning.json", "--export", "merged.json"]


def results(count: int) -> list[str]:
    texts = dict.fromkeys(["device", "driver", "target", "fingerprint"], "x")
    result = texts | {"config": {"rows": 8}, "seconds": 1, "initial_seconds": 2, "tried": [[8, 16, 32]] * 20}
    listed = [result | {"problem": str(i)} for i in range(count)]
    return tuning(json.dumps({"format": "ckw-tuning", "version": 1, "results": listed}).encode())


LONG_LIST = field(1, "value_ints") + field(20, 7) + field(8, bytes(100_000))

# Each with a part of its error.
PAST: dict[str, tuple[Case, str]] = {
    "rank 16": (lambda: graph(chain("neg", 1), [1] * 16), "rank"),
    "a long name of a dim": (lambda: graph(chain("neg", 1), ["n" * 257]), "max_dim_name_length"),
    "a dim squared 12 times": (
        lambda: graph([{"op": "iota", "size": squarings(12), "out": "y"}]),
        "max_dim_terms",
    ),
    "a tensor doubled 70 times": (lambda: graph(chain("concat", 70, 2, axis=1)), "overflows"),
    "too many nodes": (lambda: graph(chain("neg", MAX_GRAPH_NODES + 1)), "max_graph_nodes"),
    "too many parts of nodes": (lambda: graph(chain("softmax", 100_000)), "max_graph_nodes"),
    "too many kernels": (lambda: different_kernels(10_001), "max_plan_kernels"),
    "a split in 100,000": (lambda: splits(1, 100_000), "65536"),
    "5 splits in 60,000": (lambda: splits(5, 60_000), "max_graph_nodes"),
    "nested JSON": (lambda: explain("graph.json", b"[" * 10**6), "max_json_nesting"),
    "many JSON values": (lambda: explain("graph.json", b"[" + b"0," * 10**7), "max_json_values"),
    "many JSON keys": (lambda: explain("graph.json", b"{" + b'"":0,' * 10**7), "max_json_values"),
    "a large graph file": (lambda: explain("graph.json", b" " * (129 << 20)), "max_json_bytes"),
    "a large manifest": (lambda: bad_manifest(b" " * (129 << 20)), "max_json_bytes"),
    "a .npy header that claims 4 TiB": (lambda: npy(1 << 40, 1), "the file ends"),
    "one .npy in 400 shapes": (
        lambda: npy(
            1 << 22,
            1 << 22,
            ({"shape": [1 << (i % 20), 1 << (22 - i % 20)] + [1] * (i // 40)} for i in range(400)),
        ),
        "types and shapes",
    ),
    "nested tuning results": (lambda: tuning(b"[" * 10**8), "limit"),
    "10 million empty ONNX nodes": (lambda: model([], "t0", field(1, b"") * 10**7), "messages and texts"),
    "nested ONNX branches": (lambda: nested_branches(1000), "nested"),
    "2^50 calls of functions": (lambda: doubling_functions(50, node("Relu", "x", "y")), "max_graph_nodes"),
    "2^15 copies of an attribute": (
        lambda: doubling_functions(15, node("Constant", "", "y", LONG_LIST)),
        "MiB",
    ),
    "100 LSTMs of 4,096 steps": (lambda: recurrent_layers(100), "max_graph_nodes"),
    "an ONNX constant of 2^80 elements": (lambda: filled(1 << 40, 1 << 40), "overflows"),
}

AT: dict[str, Case] = {
    "a chain of maps at the node limit": lambda: graph(chain("neg", MAX_GRAPH_NODES - 2)),
    "a launch for each node, at the limit": lambda: graph(chain("cumsum", MAX_GRAPH_NODES - 2, axis=1)),
    "one 16 MiB .npy in 1,000 constants": lambda: npy(1 << 22, 1 << 22, [{}] * 1000),
    "an ONNX constant of 2^40 elements": lambda: filled(1 << 20, 1 << 20),
}


def report(name: str, good: bool, text: str) -> bool:
    print(f"{'ok    ' if good else 'FAILED'} {name:40} {text}", flush=True)
    return good


def cost(outcome: Outcome) -> str:
    return f"{outcome.seconds:6.2f} s {outcome.mebibytes:5.0f} MiB"


def is_refused(ckw: Path, name: str, case: Case, cause: str) -> bool:
    outcome = run(ckw, case())
    good = outcome.status == 1 and cause in outcome.message and outcome.seconds < REFUSAL_SECONDS
    return report(name, good, f"{cost(outcome)}  {'' if good else outcome.message[-300:]}")


def is_taken(ckw: Path, name: str, case: Case) -> bool:
    outcome = run(ckw, case())
    return report(name, outcome.status == 0, f"{cost(outcome)}  {outcome.message[-300:]}")


def grows_linearly(ckw: Path, name: str, case: Callable[[int], list[str]], size: int) -> bool:
    usual, large = run(ckw, case(size)), run(ckw, case(10 * size))
    # The clock counts hundredths of a second.
    growth = max(large.seconds / (usual.seconds + 0.01), large.mebibytes / usual.mebibytes)
    good = usual.status == large.status == 0 and growth < MOST_GROWTH
    return report(
        f"{size:,} {name}, and ten times", good, f"{cost(usual)} {cost(large)}  {large.message[-300:]}"
    )


def main() -> int:
    ckw = Path(sys.argv[1]).resolve()
    parts = sys.argv[2:] or ["past", "at", "growth"]
    growth: list[tuple[str, Callable[[int], list[str]], int]] = [
        ("layers", layers, 300),
        ("outputs", branches, 1000),
        ("ONNX layers", onnx_layers, 300),
        ("manifest layers", lambda count: folder(ckw, count), 1000),
        (".npy floats", lambda count: npy(count, count), 10_000_000),
        ("tuning results", results, 1000),
    ]
    verdicts: list[bool] = []
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        if "past" in parts:
            verdicts += (is_refused(ckw, name, *entry) for name, entry in PAST.items())
        if "at" in parts:
            verdicts += (is_taken(ckw, name, case) for name, case in AT.items())
        if "growth" in parts:
            verdicts += (grows_linearly(ckw, *entry) for entry in growth)
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
