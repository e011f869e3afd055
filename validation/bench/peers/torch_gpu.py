"""Times other libraries on the cases that ckw_gpu_bench ran, and prints ckw's speed over theirs."""

import argparse
import json
import statistics
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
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
    a, b = (uniform(dims, torch.bfloat16) for _ in range(2))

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
            return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=causal)

    return {
        "cuDNN": partial(through, SDPBackend.CUDNN_ATTENTION),
        "PyTorch flash": partial(through, SDPBackend.FLASH_ATTENTION),
        "Triton": triton(lambda *qkv: flex_attention.flex_attention(*qkv, block_mask=mask), q, k, v),
    }


def streaming_peers(function: Callable[..., object], inputs: int, case: Result) -> dict[str, Work]:
    arguments = [uniform(case["dims"], torch.float32) for _ in range(inputs)]
    # The copy reads and writes as many bytes as the kernel.
    source, destination = (uniform([case["bytes"] // 8], torch.float32) for _ in range(2))
    return {
        "copy": partial(destination.copy_, source),
        "PyTorch": partial(function, *arguments),
        "Triton": triton(function, *arguments),
    }


def peers(case: Result) -> dict[str, Work]:
    match case["operation"]:
        case "matmul":
            return matmul_peers(case["dims"])
        case "attention" | "causal_attention" as operation:
            return attention_peers(case["dims"], causal=operation == "causal_attention")
        case "softmax":
            return streaming_peers(lambda x: x.softmax(-1), 1, case)
        case "add_exp":
            return streaming_peers(lambda a, b: (a + b).exp(), 2, case)
        case operation:
            raise ValueError(f"no peer does {operation}")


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
    return f"{seconds * 1e3:9.3f} ms {amount / seconds / 1e12:7.2f} {unit}"


def compare(results: list[Result], seconds_of: Callable[[Work], float]) -> None:
    """Prints one case. `results` has ckw's for each target."""
    case = results[0]
    print(case["operation"], "x".join(map(str, case["dims"])))
    for result in results:
        outcome = speed(case, result["seconds"]) if "seconds" in result else f"FAILED: {result['error']}"
        print(f"  ckw {result['target']:11}{outcome}")
    for name, work in peers(case).items():
        try:
            seconds = seconds_of(work)
        except Exception as error:  # noqa: BLE001 (each library has its own way to say that it is absent)
            print(f"  {name:15}missing: {error!r:.200}")
            continue
        ratios = (f"{r['target']} {seconds / r['seconds']:.2f}x" for r in results if "seconds" in r)
        print(f"  {name:15}{speed(case, seconds)}", *ratios, sep="   ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="what ckw_gpu_bench printed")
    parser.add_argument("--cpu", action="store_true", help="only try this script: the figures mean nothing")
    options = parser.parse_args()
    cases: dict[tuple[object, ...], list[Result]] = {}
    for result in map(json.loads, options.results.read_text().splitlines()):
        cases.setdefault((result["operation"], *result["dims"]), []).append(result)

    if not options.cpu and not torch.cuda.is_available():
        print(f"{options.results.read_text()}missing: every peer, as PyTorch finds no GPU")
        return
    print(f"PyTorch {torch.__version__} on", "the CPU" if options.cpu else torch.cuda.get_device_name())
    torch.set_default_device("cpu" if options.cpu else "cuda")
    for results in cases.values():
        compare(results, cpu_seconds if options.cpu else gpu_seconds)


if __name__ == "__main__":
    main()
