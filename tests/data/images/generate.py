"""Writes the images beside this script, and what Pillow and torchvision make of them.

decoded.npz holds each file's RGB pixels. resized.npz holds crops, named as
FILE/INTERPOLATION/RESIZE/CROP, and inputs.npz holds model inputs.
"""

from pathlib import Path

import numpy as np
from PIL import Image
from torchvision import transforms

HERE = Path(__file__).parent
FILTERS = ["bilinear", "bicubic", "nearest", "box", "hamming", "lanczos"]
OTHER_FORMATS = {
    "colour.bmp": {},
    "colour.ppm": {},
    "lossless.webp": {"lossless": True},
    "lossy.webp": {},
    "lzw.tif": {"compression": "tiff_lzw"},
    "raw.tif": {},
}
RANDOM = np.random.default_rng(0)


def noise(height, width, mode="RGB"):
    """Many pixels are black or white, so that sharp filters overshoot."""
    pixels = RANDOM.integers(-100, 356, (height, width, len(mode))).clip(0, 255)
    return Image.frombytes(mode, (width, height), pixels.astype(np.uint8).tobytes())


def load(name, mode="RGB"):
    return Image.open(HERE / name).convert(mode)


def write_images():
    noise(23, 37).save(HERE / "wide.png")
    noise(31, 14).save(HERE / "tall.png")
    noise(310, 3).save(HERE / "strip.png")
    noise(5, 7, "L").save(HERE / "grey.png")
    noise(5, 7, "LA").save(HERE / "grey_alpha.png")
    noise(5, 7, "RGBA").save(HERE / "alpha.png")
    noise(5, 11, "L").convert("1").save(HERE / "bits.png")
    noise(5, 7).quantize(9).save(HERE / "palette.png", transparency=2)
    noise(19, 21).save(HERE / "colour.jpg")
    noise(19, 21).save(HERE / "progressive.jpg", progressive=True, subsampling=0)
    noise(9, 10, "L").save(HERE / "grey.jpg")
    noise(9, 10, "CMYK").save(HERE / "cmyk.jpg")
    files = sorted(path.name for path in HERE.glob("*.*g") if path.name != "deep.png")
    decoded = {name: np.asarray(load(name)) for name in files}

    for name, options in OTHER_FORMATS.items():
        load("wide.png").save(HERE / name, **options)
        decoded[name] = np.asarray(load(name))

    # Pillow clips 16-bit grey at 255. q8c takes the high byte, as Pillow does for 16-bit colour.
    deep = RANDOM.integers(0, 65536, (5, 7), dtype=np.uint16)
    Image.fromarray(deep).save(HERE / "deep.png")
    decoded["deep.png"] = np.stack([(deep >> 8).astype(np.uint8)] * 3, axis=-1)
    np.savez_compressed(HERE / "decoded.npz", **decoded)


def sides(text):
    numbers = [int(side) for side in text.split("x")]
    return numbers if len(numbers) == 2 else numbers[0]


def resized(name, interpolation, resize, crop):
    image = load(name)
    if resize:
        mode = transforms.InterpolationMode(interpolation)
        image = transforms.Resize(sides(resize), mode)(image)
    return np.asarray(transforms.CenterCrop(sides(crop))(image) if crop else image)


def write_resized():
    cases = [("strip.png", "bicubic", "2", "40x2")]
    cases += [("tall.png", "bilinear", "", crop) for crop in ["8", "9", "10", "11", "17", "34x15"]]
    for interpolation in FILTERS:
        cases.append(("wide.png", interpolation, "9", ""))
        cases.append(("wide.png", interpolation, "23x10", "8x13"))
        cases.append(("tall.png", interpolation, "21", "16"))
        cases.append(("tall.png", interpolation, "2x7", ""))
    np.savez_compressed(HERE / "resized.npz", **{"/".join(case): resized(*case) for case in cases})


def write_inputs():
    def prepared(mode, mean, std):
        steps = [transforms.Resize(10), transforms.CenterCrop(8), transforms.ToTensor()]
        transform = transforms.Compose([*steps, transforms.Normalize(mean, std)])
        return transform(load("wide.png", mode)).numpy()[None]

    np.savez_compressed(
        HERE / "inputs.npz",
        colour=prepared("RGB", [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
        grey=prepared("L", [0.5], [0.25]),
    )


if __name__ == "__main__":
    write_images()
    write_resized()
    write_inputs()
