"""Exports a pretrained ResNet-18, and the data that compare_resnet18.py measures it on."""

import argparse
import re
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from timm.data.config import resolve_model_data_config

MODEL_NAME = "resnet18.a1_in1k"
IMAGE_SIZE = 224
CALIBRATION_CLASS_STRIDE = 10


def find_images(folder: Path) -> tuple[list[Path], torch.Tensor]:
    """Returns the files named CLASSINDEX_*.jpg and their class indices."""
    paths = sorted(path for path in folder.glob("*.jpg") if re.match(r"\d+_", path.name))
    return paths, torch.tensor([int(path.name.partition("_")[0]) for path in paths])


def load_image(path: Path) -> torch.Tensor:
    """Returns RGB in 0..1, channels first."""
    with Image.open(path) as image:
        if image.size != (IMAGE_SIZE, IMAGE_SIZE):
            raise SystemExit(f"{path} is {image.width}x{image.height}: crop it to {IMAGE_SIZE}")
        return torch.tensor(np.asarray(image.convert("RGB"))).permute(2, 0, 1) / 255


def normalize(images: torch.Tensor, model: torch.nn.Module) -> torch.Tensor:
    config = resolve_model_data_config(model)
    mean, std = (torch.tensor(config[key]).view(3, 1, 1) for key in ("mean", "std"))
    return (images - mean) / std


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, metavar="OUT_DIR")
    parser.add_argument(
        "--images",
        type=Path,
        required=True,
        metavar="DIR",
        help=f"ImageNet images of {IMAGE_SIZE}x{IMAGE_SIZE}, named CLASSINDEX_*.jpg",
    )
    args = parser.parse_args()

    paths, labels = find_images(args.images)
    is_calibration = labels % CALIBRATION_CLASS_STRIDE == 0
    if is_calibration.all() or not is_calibration.any():
        parser.error(
            f"{args.images} needs files named CLASSINDEX_*.jpg, with indices that are divisible "
            f"by {CALIBRATION_CLASS_STRIDE} (calibration) and indices that are not (evaluation)"
        )

    model = timm.create_model(MODEL_NAME, pretrained=True).eval()
    images = normalize(torch.stack([load_image(path) for path in paths]), model)
    calibration, evaluation = images[is_calibration], images[~is_calibration]
    evaluation_labels = labels[~is_calibration]

    args.out.mkdir(parents=True, exist_ok=True)
    # Cloned because the archive keeps the example's whole storage.
    example = (calibration[:1].clone(),)
    program = torch.export.export(model, example)
    torch.export.save(program, args.out / "resnet18.pt2")
    torch.onnx.export(
        model, example, args.out / "resnet18.onnx", dynamo=True, external_data=False, verbose=False
    )

    with torch.no_grad():
        logits = torch.cat([model(batch) for batch in evaluation.split(10)])
    (input_name,) = program.graph_signature.user_inputs
    for name, samples in (("calibration", calibration), ("evaluation", evaluation)):
        np.savez(args.out / f"{name}.npz", allow_pickle=False, **{input_name: samples.numpy()})
    np.save(args.out / "labels.npy", evaluation_labels.numpy())
    np.save(args.out / "pytorch_logits.npy", logits.numpy())

    top1 = (logits.argmax(1) == evaluation_labels).float().mean().item()
    print(f"{len(calibration)} calibration and {len(evaluation)} evaluation images in {args.out}")
    print(f"PyTorch top-1: {top1:.2%}")


if __name__ == "__main__":
    main()
