"""Checks real models on ckw against ONNX Runtime, and times them side by side.

Each engine is a process of its own, so that its memory can be told apart. It prints 0 once it has started,
and then answers each line with the seconds that the request took:

    fix NAME=SIZE   fixes a named dim for the next load
    load MODEL      makes the model ready
    read FOLDER     takes input_0.npy, input_1.npy, ...
    run             runs once, and waits
    write FILE      saves the first output
    profile         prints each step's time (ckw alone)
"""

import argparse
import contextlib
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx

Array = npt.NDArray[Any]
Sizes = tuple[int, ...]

ERROR_BOUND = 1e-4
# The batch size and, for text, the length. The first of each is timed.
SIZES: dict[str, list[Sizes]] = {
    "resnet50": [(1,), (3,)],
    "minilm": [(1, 128), (1, 1), (3, 17), (8, 64), (2, 301)],
    "vit": [(1,), (2,)],
    "distilgpt2": [(1, 128), (1, 1), (3, 17), (2, 200)],
}
LIGHT_MODELS = Path(onnx.__file__).parent / "backend/test/data/light"


class Engine:
    def __init__(self, process: "subprocess.Popen[str]", folder: Path) -> None:
        self.process = process
        self.folder = folder
        self.answer()
        self.idle_mib = self.mib("VmRSS")

    def answer(self) -> float:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            sys.exit(f"{self.process.args!r} ended with status {self.process.wait()}")
        return float(line)

    def ask(self, request: str, argument: object = "") -> float:
        print(request, argument, file=self.process.stdin, flush=True)
        return self.answer()

    def start(self, model: Path, dims: dict[str, int]) -> float:
        """The seconds until the end of the first run, in which a driver may still be compiling."""
        for name, size in dims.items():
            self.ask("fix", f"{name}={size}")
        return self.ask("load", model) + self.ask("read", self.folder) + self.ask("run")

    def output(self) -> Array:
        self.ask("write", self.folder / "output.npy")
        return np.asarray(np.load(self.folder / "output.npy"))

    def mib(self, field: str) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) / 1024

    def peak_mib(self) -> float:
        return self.mib("VmHWM") - self.idle_mib


@dataclass
class Bench:
    worker: Path
    folder: Path
    failures: int = 0

    @contextlib.contextmanager
    def engine(self, name: str, **environment: str) -> Iterator[Engine]:
        peer = [sys.executable, str(Path(__file__).with_name("peer_worker.py")), name]
        with subprocess.Popen(
            [str(self.worker)] if name == "ckw" else peer,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={"POCL_AFFINITY": "1", **os.environ, **environment},
        ) as process:
            yield Engine(process, self.folder)

    def write_inputs(self, model: Path, sizes: Sizes) -> dict[str, int]:
        """Gives the sizes of the named dims."""
        graph = onnx.load(model, load_external_data=False).graph
        stored = {tensor.name for tensor in graph.initializer}
        for old in self.folder.glob("input_*.npy"):
            old.unlink()
        dims: dict[str, int] = {}
        for index, port in enumerate(port for port in graph.input if port.name not in stored):
            declared = port.type.tensor_type.shape.dim
            dims |= {dim.dim_param: sizes[axis] for axis, dim in enumerate(declared) if dim.dim_param}
            shape = [dims.get(dim.dim_param, dim.dim_value) for dim in declared]
            np.save(self.folder / f"input_{index}.npy", random_input(port.name, shape))
        return dims

    def check(self, label: str, got: Array, wanted: Array) -> None:
        same_shape = got.shape == wanted.shape
        error = float(np.abs(got - wanted).max() / np.abs(wanted).max()) if same_shape else np.inf
        passed = error < ERROR_BOUND
        self.failures += not passed
        print(f"{label:36} error {error:.1e}{'' if passed else '  FAILED'}", flush=True)


def random_input(name: str, shape: list[int]) -> Array:
    generator = np.random.default_rng(0)
    if name == "input_ids":
        return generator.integers(0, 30000, shape)
    if name == "token_type_ids":
        return generator.integers(0, 2, shape)
    if name == "attention_mask":
        # Each row after the first ends in more padding.
        lengths = shape[1] - np.arange(shape[0]) * shape[1] // (2 * shape[0])
        return (np.arange(shape[1]) < lengths[:, None]).astype(np.int64)
    return generator.standard_normal(shape, dtype=np.float32)


def check_model(bench: Bench, model: Path, all_sizes: list[Sizes]) -> None:
    with bench.engine("ckw") as ours, bench.engine("onnxruntime") as theirs:
        for engine in (ours, theirs):
            engine.ask("load", model)
        for sizes in all_sizes:
            bench.write_inputs(model, sizes)
            for engine in (ours, theirs):
                engine.ask("read", bench.folder)
                engine.ask("run")
            bench.check(f"{model.stem} {' x '.join(map(str, sizes))}", ours.output(), theirs.output())


def median_seconds(engines: list[Engine], seconds: float) -> list[float]:
    """The engines take turns. A pause lets the threads of the one before stop spinning."""
    rounds = 4
    times: list[list[float]] = [[] for _ in engines]
    for _ in range(rounds):
        for engine, own in zip(engines, times, strict=True):
            time.sleep(0.1)
            end = time.perf_counter() + seconds / rounds / len(engines)
            engine.ask("run")
            own.append(engine.ask("run"))
            while time.perf_counter() < end:
                own.append(engine.ask("run"))
    return [statistics.median(own) for own in times]


def time_model(bench: Bench, model: Path, sizes: Sizes, options: argparse.Namespace) -> None:
    dims = bench.write_inputs(model, sizes)
    label = f"{model.stem} {' x '.join(map(str, sizes))}"
    with bench.engine("ckw") as ours, bench.engine("onnxruntime") as theirs:
        engines = [ours, theirs]
        ready = [engine.start(model, dims if options.fixed else {}) for engine in engines]
        times = median_seconds(engines, options.seconds)
        peaks = [engine.peak_mib() for engine in engines]
        wanted = theirs.output()
        bench.check(label, ours.output(), wanted)
        for name, seconds, start, peak in zip(("ckw", "onnxruntime"), times, ready, peaks, strict=True):
            print(f"  {name:12} {seconds * 1e3:8.1f} ms  {seconds / times[0]:6.2f}x ckw's", end="")
            print(f"  first result after {start:5.2f} s  peak {peak:4.0f} MiB", flush=True)
        if options.profile:
            ours.ask("profile")
    if options.tinygrad:
        with bench.engine("tinygrad") as other:
            other.start(model, {})
            other.ask("run")
            seconds = min(other.ask("run") for _ in range(2))
            print(f"  {'tinygrad':12} {seconds * 1e3:8.1f} ms  {seconds / times[0]:6.2f}x ckw's")
            bench.check("  tinygrad's own", other.output(), wanted)


def time_cold_start(bench: Bench, model: Path, sizes: Sizes) -> None:
    bench.write_inputs(model, sizes)
    with tempfile.TemporaryDirectory() as caches:
        for state in ("empty", "filled"):
            with bench.engine("ckw", CKW_CACHE_DIR=f"{caches}/ckw", POCL_CACHE_DIR=f"{caches}/pocl") as ours:
                seconds = ours.start(model, {})
                print(f"{model.stem} with {state} caches: first result after {seconds:.2f} s", end="")
                print(f", peak {ours.peak_mib():.0f} MiB", flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("worker", type=Path, help="the ckw_onnx_worker program")
    parser.add_argument("folder", type=Path, help="where export_models.py put the models")
    parser.add_argument("part", choices=["check", "time", "start", "light"])
    parser.add_argument("models", nargs="*", help=f"some of {', '.join(SIZES)}; all by default")
    parser.add_argument("--sizes", type=int, nargs="+", help="the batch size and the length to use")
    parser.add_argument("--seconds", type=float, default=4, help="how long to time each model")
    parser.add_argument("--fixed", action="store_true", help="time with the named dims fixed in both engines")
    parser.add_argument("--profile", action="store_true", help="also print the time of each of ckw's steps")
    parser.add_argument("--tinygrad", action="store_true", help="also time tinygrad's OpenCL back end")
    options = parser.parse_args()
    if unknown := set(options.models) - set(SIZES):
        parser.error(f"there is no model {unknown.pop()}")
    return options


def main() -> None:
    options = parse_arguments()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options.worker, Path(folder))
        if options.part == "light":
            for model in sorted(LIGHT_MODELS.glob("*.onnx")):
                check_model(bench, model, [()])
        for name in [] if options.part == "light" else options.models or SIZES:
            model = options.folder / f"{name}.onnx"
            all_sizes = [tuple(options.sizes)] if options.sizes else SIZES[name]
            if options.part == "check":
                check_model(bench, model, all_sizes)
            elif options.part == "time":
                time_model(bench, model, all_sizes[0], options)
            else:
                time_cold_start(bench, model, all_sizes[0])
    if bench.failures:
        sys.exit(f"{bench.failures} results differ from ONNX Runtime's")


if __name__ == "__main__":
    main()
