"""Times PyTorch's CPU attention on the cases of ckw_bench's attention group, each right after ckw."""

import argparse
import functools
import json
import statistics
import subprocess
import tempfile
import timeit
from pathlib import Path

import torch


def ckw_seconds(bench: Path, case: str) -> float:
    with tempfile.NamedTemporaryFile(suffix=".json") as results:
        command = [str(bench), f"--benchmark_out={results.name}", f"^{case}/"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return float(json.load(results)["benchmarks"][0]["ckw seconds"])


def torch_seconds(case: str) -> float:
    sizes, _, kind = case.partition(" ")
    q, k, v = (torch.rand(1, *map(int, sizes.split("x"))) * 2 - 1 for _ in range(3))
    attend = functools.partial(
        torch.nn.functional.scaled_dot_product_attention, q, k, v, is_causal=kind == "causal"
    )
    with torch.inference_mode():
        return statistics.median(timeit.repeat(attend, number=1, repeat=41))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bench", type=Path, help="the ckw_bench program")
    bench = parser.parse_args().bench
    listing = subprocess.check_output([bench, "--benchmark_list_tests", "^attention/"], text=True)
    print(f"PyTorch {torch.__version__}, {torch.get_num_threads()} threads")
    for case in (line.split("/")[1] for line in listing.splitlines() if line.startswith("attention/")):
        ours, theirs = ckw_seconds(bench, f"attention/{case}"), torch_seconds(case)
        print(f"{case:20} ckw {ours * 1e3:6.2f} ms  PyTorch {theirs * 1e3:6.2f} ms  {theirs / ours:.2f}x")


if __name__ == "__main__":
    main()
