"""Times other libraries on the cases that ckw_gpu_bench ran, and prints ckw's speed over theirs."""

import argparse
import importlib
import json
import statistics
import timeit
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, flex_attention, sdpa_kernel

# As in ckw_gpu_bench.
LAUNCHES = 20
BATCHES = 15

Work = Callable[[], object]
Result = dict[str, Any]


def uniform(dims: list[int], dtype: torch.dtype) -> torch.Tensor:
    return torch.empty(dims, dtype=dtype).uniform_(-1, 1)


def triton(function: Callable[..., object], *arguments: object, **options: object) -> Work:
    """PyTorch's compiler writes Triton. It starts afresh, since past a few shapes it stops compiling."""
    torch.compiler.reset()
    return partial(torch.compile(function, dynamic=False, fullgraph=True, options=options), *arguments)


def matmul_peers(dims: list[int]) -> dict[str, Work]:
    m, n, k = dims
    a, b = uniform([m, k], torch.bfloat16), uniform([k, n], torch.bfloat16)

    def through(library: str) -> torch.Tensor:
        torch.backends.cuda.preferred_blas_library(library)
        return a @ b

    return {
        "cuBLAS": partial(through, "cublas"),
        "cuBLASLt": partial(through, "cublaslt"),
        "Triton": triton(lambda x, y: x @ y, a, b, max_autotune=True, max_autotune_gemm_backends="TRITON"),
    }


def attention_peers(dims: list[int], causal: bool) -> dict[str, Work]:
    q, k, v = (uniform(dims, torch.bfloat16) * scale for scale in (8, 1, 1))
    length = dims[2]
    mask = None
    if causal:
        mask = flex_attention.create_block_mask(
            lambda _batch, _head, query, key: query >= key, None, None, length, length, device=q.device
        )

    def through(backend: SDPBackend) -> torch.Tensor:
        with sdpa_kernel(backend):
            return functional.scaled_dot_product_attention(q, k, v, is_causal=causal)

    return {
        "cuDNN": partial(through, SDPBackend.CUDNN_ATTENTION),
        "PyTorch flash": partial(through, SDPBackend.FLASH_ATTENTION),
        "Triton": triton(lambda *qkv: flex_attention.flex_attention(*qkv, block_mask=mask), q, k, v),
    }


def epilogue_peers(case: Result) -> dict[str, Work]:
    m, n, k = case["dims"]
    x, weights, up, bias, residual = (
        uniform(dims, torch.bfloat16) for dims in ([m, k], [k, n], [k, n], [n], [m, n])
    )

    def swiglu(x: torch.Tensor) -> torch.Tensor:
        return functional.silu(x @ weights) * (x @ up)

    def linear_gelu_add(x: torch.Tensor) -> torch.Tensor:
        return functional.gelu(torch.addmm(bias, x, weights)) + residual

    function = swiglu if case["operation"] == "swiglu" else linear_gelu_add
    return {"PyTorch": partial(function, x), "torch.compile": triton(function, x, max_autotune=True)}


def streaming_peers(case: Result) -> dict[str, Work]:
    dims, dtype = case["dims"], getattr(torch, {"f32": "float32", "bf16": "bfloat16"}[case["dtype"]])
    x, other, scale, bias = (uniform(own, dtype) for own in (dims, dims, dims[-1:], dims[-1:]))
    labels = torch.randint(dims[-1], dims[:-1])
    functions: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
        "softmax": lambda x: x.softmax(-1),
        "layer_norm": lambda x: functional.layer_norm(x, dims[-1:], scale, bias),
        "cross_entropy": lambda x: functional.cross_entropy(x, labels, reduction="none"),
        "add_rms_norm": lambda x: functional.rms_norm(x + other, dims[-1:], scale, 1e-5),
        "bias_gelu_add": lambda x: functional.gelu(x + bias) + other,
        "silu_mul": lambda x: functional.silu(x) * other,
        "add_exp": lambda x: (x + other).exp(),
    }
    function = functions[case["operation"]]
    # The copy reads and writes as many bytes as the kernel.
    source, destination = (uniform([case["bytes"] // 8], torch.float32) for _ in range(2))
    return {
        "copy": partial(destination.copy_, source),
        "PyTorch": partial(function, x),
        "Triton": triton(function, x),
    }


def launch_peers(dims: list[int]) -> dict[str, Work]:
    a, b, y = (uniform(dims, torch.float32) for _ in range(3))

    # Triton may be missing.
    @cache
    def launcher() -> Callable[..., object]:
        found: Callable[..., object] = importlib.import_module("triton_kernels").add_exp[(1,)]
        return found

    return {"Triton": lambda: launcher()(a, b, y, dims[0])}


def peers(case: Result) -> dict[str, Work]:
    match case["operation"]:
        case "matmul":
            return matmul_peers(case["dims"])
        case "swiglu" | "linear_gelu_add":
            return epilogue_peers(case)
        case "attention" | "causal_attention" as operation:
            return attention_peers(case["dims"], causal=operation == "causal_attention")
        case "launch":
            return launch_peers(case["dims"])
        case _:
            return streaming_peers(case)


def host_seconds(work: Work) -> float:
    """To queue it once."""
    work()
    return (
        statistics.median(timeit.repeat(work, torch.cuda.synchronize, number=LAUNCHES, repeat=BATCHES))
        / LAUNCHES
    )


def gpu_seconds(work: Work) -> float:
    """Replays a graph, so that Python's own time does not count against the peer."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            work()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        for _ in range(LAUNCHES):
            work()

    def batch() -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1e3 / LAUNCHES

    return statistics.median(batch() for _ in range(BATCHES))


def cpu_seconds(work: Work) -> float:
    # Compiling for the CPU would take minutes and show nothing of Triton.
    with torch.compiler.set_stance("force_eager"):
        return timeit.timeit(work, number=1)


def speed(case: Result, seconds: float) -> str:
    amount, unit = (case["flops"], "TFLOP/s") if case["flops"] else (case["bytes"], "TB/s")
    return f"{seconds * 1e6:10.1f} us {amount / seconds / 1e12:7.2f} {unit}"


def compare(results: list[Result], seconds_of: Callable[[Work], float]) -> None:
    """Prints one case. `results` has ckw's for each target and form."""
    case = results[0]
    print(case["name"])
    for result in results:
        outcome = speed(case, result["seconds"]) if "seconds" in result else f"FAILED: {result['error']}"
        print(f"  ckw {result['target']:11}{result['form']:8}{outcome}")
    for name, work in peers(case).items():
        try:
            seconds = seconds_of(work)
        except Exception as error:  # noqa: BLE001 (each library has its own way to say that it is absent)
            print(f"  {name:23}missing: {error!r:.200}")
            continue
        ratios = (f"{seconds / r['seconds']:.2f}x" if "seconds" in r else "-" for r in results)
        print(f"  {name:23}{speed(case, seconds)}", *ratios, sep="   ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="what ckw_gpu_bench printed")
    parser.add_argument("--cpu", action="store_true", help="only try this script: the figures mean nothing")
    options = parser.parse_args()
    cases: dict[str, list[Result]] = {}
    for result in map(json.loads, options.results.read_text().splitlines()):
        cases.setdefault(result["name"], []).append(result)

    if not options.cpu and not torch.cuda.is_available():
        print(f"{options.results.read_text()}missing: every peer, as PyTorch finds no GPU")
        return
    print(f"PyTorch {torch.__version__} on", "the CPU" if options.cpu else torch.cuda.get_device_name())
    torch.set_default_device("cpu" if options.cpu else "cuda")
    for results in cases.values():
        on_gpu = host_seconds if results[0]["operation"] == "launch" else gpu_seconds
        compare(results, cpu_seconds if options.cpu else on_gpu)


if __name__ == "__main__":
    main()
