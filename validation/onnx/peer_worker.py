"""ONNX Runtime's or tinygrad's side of compare.py, which describes the requests that it answers."""

import os
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]


class OnnxRuntime:
    def __init__(self) -> None:
        import onnxruntime

        self.library = onnxruntime
        self.options = onnxruntime.SessionOptions()
        self.options.log_severity_level = 3
        # Its default, a thread for each physical core, would leave some of what PoCL uses idle.
        self.options.intra_op_num_threads = len(os.sched_getaffinity(0))

    def fix(self, name: str, size: int) -> None:
        self.options.add_free_dimension_override_by_name(name, size)

    def load(self, path: str) -> None:
        self.session = self.library.InferenceSession(path, self.options, providers=["CPUExecutionProvider"])

    def read(self, arrays: list[Array]) -> None:
        self.inputs = {
            port.name: array for port, array in zip(self.session.get_inputs(), arrays, strict=True)
        }

    def run(self) -> None:
        self.output: Array = self.session.run(None, self.inputs)[0]

    def result(self) -> Array:
        return self.output


class Tinygrad:
    """Its JIT records the second run, and replays it from the third."""

    def __init__(self) -> None:
        os.environ["DEV"] = "CL"
        import tinygrad
        import tinygrad.nn.onnx

        self.library = tinygrad

    def fix(self, name: str, size: int) -> None:
        """It always specialises."""

    def load(self, path: str) -> None:
        self.runner = self.library.nn.onnx.OnnxRunner(path)

    def read(self, arrays: list[Array]) -> None:
        named = zip(self.runner.graph_inputs, arrays, strict=True)
        self.inputs = {name: self.library.Tensor(array).realize() for name, array in named}
        self.jit = self.library.TinyJit(lambda **inputs: next(iter(self.runner(inputs).values())).realize())

    def run(self) -> None:
        self.output = self.jit(**self.inputs)
        self.library.Device["CL"].synchronize()

    def result(self) -> Array:
        return np.asarray(self.output.numpy())


def main() -> None:
    engine = OnnxRuntime() if sys.argv[1] == "onnxruntime" else Tinygrad()
    print(0, flush=True)
    for line in sys.stdin:
        request, _, argument = line.rstrip("\n").partition(" ")
        start = time.perf_counter()
        match request:
            case "fix":
                name, _, size = argument.rpartition("=")
                engine.fix(name, int(size))
            case "load":
                engine.load(argument)
            case "read":
                engine.read([np.load(path) for path in sorted(Path(argument).glob("input_*.npy"))])
            case "run":
                engine.run()
            case "write":
                np.save(argument, engine.result())
            case _:
                raise ValueError(f"there is no request '{request}'")
        print(time.perf_counter() - start, flush=True)


if __name__ == "__main__":
    main()
