"""Writes forms.npz: images in the forms that their formats allow, and what they should give.

The array NAME holds a file's bytes. It is followed by Pillow's RGB pixels, or by an empty array
whose name is part of the error.
"""

import io
import struct
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

HEIGHT, WIDTH = 17, 19


def levels(channels, top=255):
    return np.random.default_rng(channels).integers(0, top + 1, (HEIGHT, WIDTH, channels))


def noise(mode):
    if mode in ("1", "P", "PA"):
        return noise("RGBA").convert(mode) if mode != "PA" else noise("P").convert("PA")
    bands = Image.getmodebands(mode)
    return Image.frombytes(mode, (WIDTH, HEIGHT), levels(bands).astype("u1").tobytes())


def saved(kind, mode, **options):
    file = io.BytesIO()
    noise(mode).save(file, kind, **options)
    return file.getvalue()


def packed(rows, bits, order=">"):
    """Each row of samples as whole bytes."""
    rows = rows.reshape(len(rows), -1)
    if bits >= 8:
        return [row.astype(f"{order}u{bits // 8}").tobytes() for row in rows]
    unpacked = np.unpackbits(rows.astype("u1")[..., None], axis=-1)[..., -bits:]
    return [np.packbits(row).tobytes() for row in unpacked]


def tiff(colours, channels, bits, order="<", planes=False, tiles=False, deflate=True, tags=()):
    """Pillow writes none of these forms."""
    samples = levels(channels, 2**bits - 1)
    rows, columns = (16, 16) if tiles else (8, WIDTH)
    if tiles:
        samples = np.pad(samples, [(0, -HEIGHT % rows), (0, -WIDTH % columns), (0, 0)])
    blocks = [
        b"".join(packed(plane[top : top + rows, left : left + columns], bits, order))
        for plane in (np.split(samples, channels, -1) if planes else [samples])
        for top in range(0, HEIGHT, rows)
        for left in range(0, WIDTH, columns)
    ]
    blocks = [zlib.compress(block) for block in blocks] if deflate else blocks
    counts = [len(block) for block in blocks]
    starts = np.cumsum([8, *counts[:-1]]).tolist()
    fields = {256: [WIDTH], 257: [HEIGHT], 258: [bits] * channels, 259: [8 if deflate else 1]}
    fields |= {262: [colours], 277: [channels], 284: [1 + planes], **dict(tags)}
    if tiles:
        fields |= {322: [columns], 323: [rows], 324: starts, 325: counts}
    else:
        fields |= {278: [rows], 273: starts, 279: counts}
    body, entries = b"".join(blocks) + bytes(sum(counts) % 2), b""
    for tag, values in sorted(fields.items()):
        data = struct.pack(f"{order}{len(values)}H", *values)
        if len(data) > 4:
            data, body = struct.pack(order + "I", 8 + len(body)), body + data
        entries += struct.pack(order + "HHI4s", tag, 3, len(values), data)
    start = {"<": b"II", ">": b"MM"}[order] + struct.pack(order + "HI", 42, 8 + len(body))
    return start + body + struct.pack(order + "H", len(fields)) + entries + bytes(4)


def bmp(bits, masks=(), header=40, colours=0, top_down=False, gap=0, compression=None):
    samples = levels(max(bits // 8, 1), 2 ** min(bits, 8) - 1)
    pixels = b"".join(row + bytes(-len(row) % 4) for row in packed(samples, min(bits, 8)))
    height = -HEIGHT if top_down else HEIGHT
    compression = compression or 3 * bool(masks)
    info = struct.pack("<IiiHHI12xI4x", header, WIDTH, height, 1, bits, compression, colours)
    info = (info + struct.pack(f"<{len(masks)}I", *masks)).ljust(header, b"\0")
    info += levels(4).astype("u1").tobytes()[: 4 * colours] + bytes(gap)
    start = 14 + len(info)
    return b"BM" + struct.pack("<I4xI", start + len(pixels), start) + info + pixels


def pnm(kind, top):
    samples = levels(3 if kind in (3, 6) else 1, top)
    header = f"P{kind}\n# a comment\n{WIDTH} {HEIGHT}\n" + f"{top}\n" * (kind != 1)
    if kind > 3:
        return header.encode() + b"".join(packed(samples, 16 if top > 255 else 8))
    return (header + ("" if kind == 1 else " ").join(map(str, samples.flat)) + "\n").encode()


def deep_png(top):
    file = io.BytesIO()
    Image.fromarray(levels(1, top)[..., 0].astype("u2")).save(file, "png")
    return file.getvalue()


def turned(kind, orientation, mode="RGB", **options):
    exif = Image.Exif()
    exif[274] = orientation
    return saved(kind, mode, exif=exif, **options)


def readable_images():
    frames = {"save_all": True, "append_images": [noise("L").convert("RGB")]}
    for mode in ("RGB", "RGBA", "L"):
        yield f"{mode}.webp", saved("webp", mode)
        yield f"{mode} lossless.webp", saved("webp", mode, lossless=True)
        yield f"{mode} animated.webp", saved("webp", mode, **frames)
    yield "turned.webp", turned("webp", 6)
    yield "turned.jpg", turned("jpeg", 6)
    yield "animated.png", saved("png", "RGB", **frames)
    yield "black.png", deep_png(0)
    yield "a webp.jpg", saved("webp", "RGB")

    for mode in ("1", "L", "P", "RGB", "RGBA"):
        yield f"{mode}.bmp", saved("bmp", mode)
    for bits, colours in [(1, 2), (4, 16), (8, 256), (8, 100), (16, 0), (24, 0), (32, 0)]:
        yield f"{bits} {colours}.bmp", bmp(bits, colours=colours, top_down=True)
        yield f"{bits} {colours} v5.bmp", bmp(bits, colours=colours, header=124)
    yield "gap.bmp", bmp(24, gap=6)
    for header in (40, 56, 108):
        yield f"565 {header}.bmp", bmp(16, (0xF800, 0x7E0, 0x1F), header)
        yield f"555 {header}.bmp", bmp(16, (0x7C00, 0x3E0, 0x1F), header)
        yield f"xbgr {header}.bmp", bmp(32, (0xFF000000, 0xFF0000, 0xFF00), header)

    for mode in ("1", "L", "RGB"):
        yield f"{mode}.ppm", saved("ppm", mode)
    yield "text.pbm", pnm(1, 1)
    for top in (1, 6, 100, 255):
        yield from ((f"{kind} {top}.pgm", pnm(kind, top)) for kind in (2, 5))
    for top in (15, 255, 1000, 65535):
        yield from ((f"{kind} {top}.ppm", pnm(kind, top)) for kind in (3, 6))

    for mode in ("1", "L", "LA", "P", "PA", "RGB", "RGBA", "CMYK"):
        for compression in ("raw", "tiff_lzw", "packbits"):
            yield f"{mode} {compression}.tif", saved("tiff", mode, compression=compression)
    for mode in ("L", "RGB", "YCbCr", "CMYK"):
        yield f"{mode} jpeg.tif", saved("tiff", mode, compression="jpeg")
    yield "fax.tif", saved("tiff", "1", compression="group4")
    yield "pages.tif", saved("tiff", "RGB", **frames)
    yield "big.tiff", saved("tiff", "RGB", big_tiff=True)
    for orientation in range(1, 9):
        yield f"turned {orientation}.tif", tiff(2, 3, 8, tags={274: [orientation]})
        yield f"ycbcr {orientation}.tif", tiff(6, 3, 8, tags={274: [orientation], 530: [1, 1]})
        yield f"turned raw {orientation}.tif", turned("tiff", orientation)
    for bits in (1, 2, 4, 8):
        palette = levels(3, 65535).flatten()[: 3 * 2**bits].tolist()
        yield f"palette {bits}.tif", tiff(3, 1, bits, tags={320: palette})
        yield from ((f"grey {colours} {bits}.tif", tiff(colours, 1, bits)) for colours in (0, 1))
    for bits in (8, 16):
        for name, order in [("little", "<"), ("big", ">")]:
            yield f"{name} {bits}.tif", tiff(2, 3, bits, order)
            yield f"{name} raw {bits}.tif", tiff(2, 3, bits, order, deflate=False)
            yield f"{name} cmyk {bits}.tif", tiff(5, 4, bits, order)
        yield f"planes {bits}.tif", tiff(2, 3, bits, planes=True)
        yield f"tiles {bits}.tif", tiff(2, 3, bits, tiles=True)
        yield f"tiled planes {bits}.tif", tiff(2, 3, bits, planes=True, tiles=True)
        for alpha in range(3):
            yield f"alpha {alpha} {bits}.tif", tiff(2, 4, bits, tags={338: [alpha]})


def refused_images():
    yield "deep.tif", tiff(1, 1, 16), "more than 8 bits"
    yield "deep.pgm", pnm(5, 4095), "more than 8 bits"
    yield "deep.png", deep_png(4095), "more than 8 bits"
    yield "signed.tif", tiff(2, 3, 8, tags={339: [2] * 3}), "not unsigned"
    yield "lab.tif", tiff(8, 3, 8), "RGB or CMYK"
    yield "runs.bmp", bmp(8, colours=256, compression=1), "compressed"
    yield "444.bmp", bmp(16, (0xF00, 0xF0, 0xF)), "unusual bits"
    yield "bright.pgm", b"P2 1 1 7 8\n", "exceeds"
    yield "huge.ppm", b"P6 4000000000 4000000000 255\n", "shrink"


def main():
    arrays = {}
    for name, contents in readable_images():
        arrays[name] = np.frombuffer(contents, np.uint8)
        arrays[f"{name}: pixels"] = np.asarray(Image.open(io.BytesIO(contents)).convert("RGB"))
    for name, contents, cause in refused_images():
        arrays[name] = np.frombuffer(contents, np.uint8)
        arrays[f"{name}: {cause}"] = np.zeros(0, np.uint8)
    np.savez_compressed(Path(__file__).with_name("forms.npz"), **arrays)


if __name__ == "__main__":
    main()
