"""Makes the real models that `models.py` measures, in `tuned`, `held-out` and `contrib` within FOLDER.

It downloads weights from Hugging Face, and needs an environment of its own:

    pip install torch transformers onnx onnxscript onnxruntime onnxruntime-genai scikit-image
    python benchmarks/real_models.py FOLDER

The model check was developed on `tuned`, and not on `held-out`. A file that exists is left as it is.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnx
import torch
import transformers
from huggingface_hub import hf_hub_download, snapshot_download
from onnxruntime import quantization
from onnxruntime.transformers import optimizer
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel
from safetensors.torch import load_file
from skimage import data, transform
from torch.nn import functional

LIGHT = Path(onnx.__file__).parent / "backend/test/data/light"
MINILM = "Xenova/all-MiniLM-L6-v2"
TOKENS = {0: "batch_size", 1: "sequence_length"}


class Exported(torch.nn.Module):
    """A model called through a function of plain tensors, as the exporters need it."""

    def __init__(self, model: torch.nn.Module, call: Callable) -> None:
        super().__init__()
        self.model, self.call = model, call
        self.eval()

    def forward(self, *inputs: torch.Tensor) -> object:
        return self.call(self.model, *inputs)


def trace(module: Exported, inputs: dict, outputs: list[str], axes: dict, path: Path) -> None:
    """With the TorchScript exporter, which made most of the models in use."""
    names = {"input_names": list(inputs), "output_names": outputs, "dynamic_axes": axes}
    torch.onnx.export(module, tuple(inputs.values()), path, dynamo=False, opset_version=17, **names)


def download(repository: str, file: str, path: Path) -> None:
    shutil.copyfile(hf_hub_download(repository, file), path)


def resnet18(path: Path) -> None:
    """A float CNN. Its layers are spelled out here because timm would bring in torchvision."""
    weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))

    def convolve(x: torch.Tensor, conv: str, norm: str, stride: int = 1) -> torch.Tensor:
        kernel = weights[f"{conv}.weight"]
        moments = [weights[f"{norm}.{part}"] for part in ("running_mean", "running_var", "weight", "bias")]
        x = functional.conv2d(x, kernel, stride=stride, padding=int(kernel.shape[-1]) // 2)
        return functional.batch_norm(x, *moments)

    def classify(_: torch.nn.Module, x: torch.Tensor) -> torch.Tensor:
        x = functional.max_pool2d(convolve(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
        for block in (f"layer{layer}.{number}" for layer in range(1, 5) for number in range(2)):
            shrinks = f"{block}.downsample.0.weight" in weights
            y = convolve(x, f"{block}.conv1", f"{block}.bn1", 2 if shrinks else 1).relu()
            y = convolve(y, f"{block}.conv2", f"{block}.bn2")
            if shrinks:
                x = convolve(x, f"{block}.downsample.0", f"{block}.downsample.1", 2)
            x = (x + y).relu()
        x = functional.adaptive_avg_pool2d(x, 1).flatten(1)
        return functional.linear(x, weights["fc.weight"], weights["fc.bias"])

    axes = {"image": {0: "batch_size"}, "logits": {0: "batch_size"}}
    module = Exported(torch.nn.Identity(), classify)
    trace(module, {"image": torch.zeros(1, 3, 224, 224)}, ["logits"], axes, path)


class Photographs(quantization.CalibrationDataReader):
    def __init__(self) -> None:
        self.left = [data.astronaut(), data.chelsea(), data.coffee(), data.rocket()]

    def get_next(self) -> dict | None:
        if not self.left:
            return None
        image = transform.resize(self.left.pop(), (224, 224))
        image = (image - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
        return {"image": image.transpose(2, 0, 1)[None].astype("float32")}


def resnet18_qdq(path: Path) -> None:
    """Static int8 quantisation with the defaults of onnxruntime's quantiser, which writes QDQ."""
    with tempfile.TemporaryDirectory() as folder:
        plain, prepared = Path(folder, "plain.onnx"), Path(folder, "prepared.onnx")
        resnet18(plain)
        quantization.quant_pre_process(plain, prepared, skip_symbolic_shape=True)
        quantization.quantize_static(prepared, path, Photographs())


def distilgpt2(path: Path) -> None:
    """A decoder that takes and returns its key-value cache, under the names that Optimum gives it."""
    model = transformers.AutoModelForCausalLM.from_pretrained(
        "distilbert/distilgpt2", attn_implementation="eager"
    )
    parts = [f"{layer}.{part}" for layer in range(model.config.n_layer) for part in ("key", "value")]

    def step(model: torch.nn.Module, ids: torch.Tensor, mask: torch.Tensor, positions: torch.Tensor, *past):
        cache = transformers.DynamicCache()
        for number in range(model.config.n_layer):
            cache.update(past[2 * number], past[2 * number + 1], number)
            layer = cache.layers[number]  # without the empty tensors that `update` puts in front
            layer.keys, layer.values = past[2 * number], past[2 * number + 1]
        logits = model(ids, attention_mask=mask, position_ids=positions, past_key_values=cache).logits
        return logits, *(each for layer in cache.layers for each in (layer.keys, layer.values))

    inputs = {
        "input_ids": torch.ones(2, 3, dtype=torch.int64),
        "attention_mask": torch.ones(2, 8, dtype=torch.int64),
        "position_ids": torch.arange(5, 8).repeat(2, 1),
        **{f"past_key_values.{part}": torch.zeros(2, 12, 5, 64) for part in parts},
    }
    total = "past_sequence_length + sequence_length"
    axes = {
        **dict.fromkeys(("input_ids", "position_ids", "logits"), TOKENS),
        "attention_mask": {0: "batch_size", 1: total},
        **{f"past_key_values.{part}": {0: "batch_size", 2: "past_sequence_length"} for part in parts},
        **{f"present.{part}": {0: "batch_size", 2: total} for part in parts},
    }
    trace(Exported(model, step), inputs, ["logits", *(f"present.{part}" for part in parts)], axes, path)


def dinov2(path: Path) -> None:
    """A vision transformer, from the newer exporter with its own choice of opset."""
    model = transformers.AutoModel.from_pretrained("facebook/dinov2-small")
    module = Exported(model, lambda model, pixels: model(pixels).last_hidden_state)
    names = {"input_names": ["pixel_values"], "output_names": ["last_hidden_state"]}
    torch.onnx.export(module, (torch.zeros(1, 3, 224, 224),), path, external_data=False, **names)


def whisper_encoder(path: Path) -> None:
    """A speech transformer."""
    encoder = transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    module = Exported(encoder, lambda model, features: model(features).last_hidden_state)
    axes = {"input_features": {0: "batch_size"}, "last_hidden_state": {0: "batch_size"}}
    trace(module, {"input_features": torch.zeros(1, 80, 3000)}, ["last_hidden_state"], axes, path)


def reranker_float16(path: Path) -> None:
    """Float16 inside and float32 outside, from onnxruntime's converter."""
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        "cross-encoder/ms-marco-MiniLM-L6-v2"
    )
    module = Exported(model, lambda model, *inputs: model(*inputs).logits)
    names = ("input_ids", "attention_mask", "token_type_ids")
    inputs = {name: torch.tensor([[1, 1, 1, 0]] * 2) for name in names}
    trace(module, inputs, ["logits"], {**dict.fromkeys(names, TOKENS), "logits": {0: "batch_size"}}, path)
    converted = OnnxModel(convert_float_to_float16(onnx.load(path), keep_io_types=True))
    converted.topological_sort()  # the converter puts its casts last
    onnx.save(converted.model, path)


def decoder_4_bit(path: Path) -> None:
    """As onnxruntime-genai's model builder makes it for a CPU, but in one file."""
    weights = snapshot_download(
        "HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=["*.json", "*.safetensors"]
    )
    with tempfile.TemporaryDirectory() as folder:
        options = ["-i", weights, "-o", folder, "-c", f"{folder}/cache", "-p", "int4", "-e", "cpu"]
        subprocess.run([sys.executable, "-m", "onnxruntime_genai.models.builder", *options], check=True)
        onnx.save(onnx.load(Path(folder, "model.onnx")), path)


def minilm_fused(path: Path) -> None:
    """From onnxruntime's optimiser for transformers."""
    fused = optimizer.optimize_model(hf_hub_download(MINILM, "onnx/model.onnx"), "bert", 12, 384, opt_level=0)
    fused.save_model_to_file(str(path))


MODELS: dict[str, Callable[[Path], object]] = {
    **{
        f"tuned/{file.stem.removeprefix('light_')}": partial(shutil.copyfile, file)
        for file in sorted(LIGHT.glob("*.onnx"))
    },
    "tuned/all-MiniLM-L6-v2": partial(download, MINILM, "onnx/model.onnx"),
    "held-out/all-MiniLM-L6-v2-int8": partial(download, MINILM, "onnx/model_quantized.onnx"),
    "held-out/resnet18": resnet18,
    "held-out/resnet18-qdq": resnet18_qdq,
    "held-out/distilgpt2-with-cache": distilgpt2,
    "held-out/whisper-tiny-encoder": whisper_encoder,
    "held-out/ms-marco-MiniLM-float16": reranker_float16,
    "held-out/dinov2-small": dinov2,
    "contrib/SmolLM2-135M-int4": decoder_4_bit,
    "contrib/all-MiniLM-L6-v2-fused": minilm_fused,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    folder = parser.parse_args().folder
    for name, make in MODELS.items():
        path = folder / f"{name}.onnx"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            unfinished = path.with_suffix(".part")
            make(unfinished)
            if make is not decoder_4_bit:  # the checker refuses SimplifiedLayerNormalization
                onnx.checker.check_model(unfinished, full_check=True)
            unfinished.rename(path)
        print(f"{path}: {path.stat().st_size / 1e6:.1f} MB", flush=True)


if __name__ == "__main__":
    main()
