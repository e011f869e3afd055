"""Writes cases/: small models with random weights, and what ONNX Runtime gives for them at several sizes."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
import onnxruntime
import onnxruntime.quantization
import torch
import transformers
from export_models import export_classifier, export_language_model

HERE = Path(__file__).parent
Inputs = dict[str, npt.NDArray[Any]]
generator = np.random.default_rng(0)


def save(name: str, model: onnx.ModelProto, sets: list[Inputs]) -> None:
    # The exporter's notes hold paths of the machine that ran it.
    graph = model.graph
    del graph.value_info[:]
    for part in [model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer]:
        del part.metadata_props[:]
    folder = HERE / "cases" / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    onnx.save(model, folder / "model.onnx")

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    for number, inputs in enumerate(sets):
        data = folder / f"test_data_set_{number}"
        data.mkdir()
        for kind, arrays in (("input", inputs.values()), ("output", session.run(None, inputs))):
            for index, array in enumerate(arrays):
                onnx.save_tensor(onnx.numpy_helper.from_array(array), data / f"{kind}_{index}.pb")


def normal(*shape: int) -> npt.NDArray[np.float32]:
    return generator.standard_normal(shape, dtype=np.float32)


def tokens(batch: int, length: int) -> Inputs:
    mask = np.arange(length) < length - np.arange(batch)[:, None]
    return {"input_ids": generator.integers(0, 24, (batch, length)), "attention_mask": mask.astype(np.int64)}


def transformer(scratch: Path) -> None:
    config = transformers.GPT2Config(vocab_size=24, n_positions=40, n_embd=16, n_layer=1, n_head=2)
    model = transformers.GPT2LMHeadModel(config)
    for weights in model.parameters():
        torch.nn.init.normal_(weights, std=0.4)
    export_language_model(model, scratch / "transformer.onnx")
    save("transformer", onnx.load(scratch / "transformer.onnx"), [tokens(1, 1), tokens(3, 7), tokens(1, 33)])


class Residual(torch.nn.Sequential):  # type: ignore[misc]
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.relu(x + super().forward(x))


class Samples(onnxruntime.quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, sets: list[Inputs]) -> None:
        self.sets: Iterator[Inputs] = iter(sets)

    def get_next(self) -> Inputs | None:
        return next(self.sets, None)


def convolutional(scratch: Path) -> None:
    nn = torch.nn
    model = nn.Sequential(
        *(nn.Conv2d(3, 8, 3, stride=2, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(3, 2, 1)),
        Residual(nn.Conv2d(8, 8, 3, padding=1, groups=8), nn.ReLU6(), nn.Conv2d(8, 8, 1)),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 10)),
    )
    sets: list[Inputs] = [{"pixels": normal(batch, 3, 11, 11)} for batch in (1, 3)]
    plain, quantised, half = (scratch / f"{name}.onnx" for name in ("plain", "quantised", "half"))
    export_classifier(model, plain, torch.rand(2, 3, 11, 11))
    save("convolutional", onnx.load(plain), sets)
    onnxruntime.quantization.quantize_static(plain, quantised, Samples(sets), per_channel=True)
    save("convolutional_qdq", onnx.load(quantised), sets[1:])
    export_classifier(model.half(), half, torch.rand(2, 3, 11, 11).half())
    save("convolutional_f16", onnx.load(half), [{"pixels": sets[1]["pixels"].astype(np.float16)}])


def written(name: str, sets: list[Inputs]) -> None:
    save(name, onnx.parser.parse_model((HERE / f"{name}.onnxtxt").read_text()), sets)


def newer_operators() -> None:
    inputs: Inputs = {
        "x": normal(2, 3, 8),
        "w": normal(2, 12, 8),
        "r": normal(2, 12, 3),
        "lengths": np.array([3, 1], np.int32),
        "levels": generator.integers(0, 256, (1, 4, 3, 2), np.uint8),
        "steps": normal(1, 2, 3, 2),
        "zeros": generator.integers(0, 256, (1, 2, 3, 2), np.uint8),
    }
    written("newer_operators", [inputs])


def main() -> None:
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        transformer(Path(scratch))
        convolutional(Path(scratch))
    written("named_dims", [{"x": normal(n, 2, h, w)} for n, h, w in ((1, 2, 3), (2, 5, 4), (1, 7, 10))])
    newer_operators()


if __name__ == "__main__":
    main()
