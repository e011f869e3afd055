"""Puts the four real models in a folder, as PyTorch's exporter writes them. Those already there are kept."""

import argparse
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import huggingface_hub
import timm
import torch
import transformers

BATCH = torch.export.Dim("batch")
LENGTH = torch.export.Dim("length")


class Logits(torch.nn.Module):  # type: ignore[misc]
    """Leaves out a language model's cache of keys and values."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        return self.model(input_ids=input_ids, attention_mask=attention_mask, use_cache=False).logits


def export_classifier(model: torch.nn.Module, path: Path, example: torch.Tensor) -> None:
    torch.onnx.export(
        model.eval(),
        (example,),
        path,
        input_names=["pixels"],
        output_names=["logits"],
        dynamic_shapes=({0: BATCH},),
        verbose=False,
    )


def export_language_model(model: torch.nn.Module, path: Path) -> None:
    torch.onnx.export(
        Logits(model).eval(),
        (torch.randint(10, (2, 9)), torch.ones(2, 9, dtype=torch.int64)),
        path,
        input_names=["input_ids", "attention_mask"],
        output_names=["logits"],
        dynamic_shapes=({0: BATCH, 1: LENGTH}, {0: BATCH, 1: LENGTH}),
        verbose=False,
    )


def minilm(path: Path) -> None:
    shutil.copyfile(huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)


def resnet50(path: Path) -> None:
    model = timm.create_model("hf-hub:timm/resnet50.a1_in1k", pretrained=True)
    export_classifier(model, path, torch.rand(2, 3, 224, 224))


def vit(path: Path) -> None:
    model = transformers.AutoModelForImageClassification.from_pretrained("google/vit-base-patch16-224")
    export_classifier(model, path, torch.rand(2, 3, 224, 224))


def distilgpt2(path: Path) -> None:
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    export_language_model(model, path)


def produce(write: Callable[[Path], None], path: Path) -> None:
    """The model's own file arrives last, so that an export that is cut short is not taken for a whole one."""
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        write(Path(scratch) / path.name)
        for written in sorted(Path(scratch).iterdir(), key=lambda file: file.name == path.name):
            written.replace(path.parent / written.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for write in (minilm, resnet50, vit, distilgpt2):
        path = folder / f"{write.__name__}.onnx"
        if not path.exists():
            print(f"writing {path}", flush=True)
            produce(write, path)


if __name__ == "__main__":
    main()
