"""Times PyTorch's eager mode on the cases of ckw_bench's graph_chain group, each right after ckw."""

import argparse
import statistics
import timeit
from collections.abc import Callable
from pathlib import Path

import torch
from torch_attention import ckw_seconds

ROWS, COLUMNS = 8192, 2048


def median_seconds(work: Callable[[], torch.Tensor]) -> float:
    with torch.inference_mode():
        return statistics.median(timeit.repeat(work, number=1, repeat=15))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bench", type=Path, help="the ckw_bench program")
    bench = parser.parse_args().bench
    x, residual, y = (torch.rand(ROWS, COLUMNS) * 2 - 1 for _ in range(3))
    scale, bias = (torch.rand(COLUMNS) * 2 - 1 for _ in range(2))
    # As it is usually written, and in place, which spares PyTorch the page faults of five new tensors.
    chains = {
        "unary": (
            lambda: (torch.relu(x * 1.5 + 0.25) - 0.5).abs(),
            lambda: torch.mul(x, 1.5, out=y).add_(0.25).relu_().sub_(0.5).abs_(),
        ),
        "residual": (
            lambda: torch.relu(x * scale + bias + residual) * 0.5,
            lambda: torch.mul(x, scale, out=y).add_(bias).add_(residual).relu_().mul_(0.5),
        ),
    }
    print(f"PyTorch {torch.__version__}, {torch.get_num_threads()} threads")
    for name, forms in chains.items():
        ours = ckw_seconds(bench, f"graph_chain/{name} {ROWS}x{COLUMNS}")
        eager, in_place = map(median_seconds, forms)
        print(
            f"{name:10} ckw {ours * 1e3:6.2f} ms  eager {eager * 1e3:6.2f} ms ({eager / ours:.2f}x)"
            f"  in place {in_place * 1e3:6.2f} ms ({in_place / ours:.2f}x)"
        )


if __name__ == "__main__":
    main()
