"""Draws the pictures of operations.md: python docs/make_pictures.py"""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

import framewarp as fw

FOLDER = Path(__file__).parent / "images" / "operations"
SKY, WALL, RED, WHITE, *BRICKS = range(10)
COLOURS = [
    *[(16, 18, 48), (140, 140, 150), (255, 90, 60), (255, 255, 255)],
    *[(230, 40, 40), (240, 140, 30), (235, 220, 50), (50, 190, 70), (40, 190, 210), (60, 70, 240)],
]
PALETTE = np.array(COLOURS + [(0, 0, 0)] * (256 - len(COLOURS)), np.uint8)
MARGIN, CAPTION = 14, 40

Panel = tuple[str, NDArray[Any]]


def scene(moment: int) -> NDArray[np.uint8]:
    """A made-up 210x160 screen, as palette indices. Its two balls show on alternate frames."""
    image = Image.new("L", (160, 210), SKY)
    draw = ImageDraw.Draw(image)
    draw.fontmode = "1"
    draw.text((10, 4), "SCORE 0420", WHITE, ImageFont.load_default(15))
    for box in [(0, 26, 159, 34), (0, 26, 7, 194), (152, 26, 159, 194)]:
        draw.rectangle(box, WALL)
    for row, column in np.ndindex(6, 12):
        if (row * 5 + column * column) % 11 > row - 3:
            left, top = 8 + 12 * column, 52 + 7 * row
            draw.rectangle((left, top, left + 10, top + 5), BRICKS[row])
    draw.line((20, 176, 70, 108), WALL)
    left, top = [(100, 124), (122, 150)][moment]
    draw.ellipse((left, top, left + 7, top + 7), WHITE)
    draw.rectangle((70, 188, 97, 191), RED)
    return np.asarray(image)


def save(name: str, panels: list[Panel], zoom: int = 1) -> None:
    """Puts frames side by side, each above its caption and its shape."""
    font = ImageFont.load_default(13)
    images = [Image.fromarray(f.squeeze().repeat(zoom, 0).repeat(zoom, 1)) for _, f in panels]
    widths = [
        max(image.width, 90, int(font.getlength(caption)))
        for image, (caption, _) in zip(images, panels, strict=True)
    ]
    bottom = MARGIN + max(image.height for image in images)
    sheet = Image.new("RGB", (sum(widths) + MARGIN * (len(panels) + 1), bottom + CAPTION), "white")
    left = MARGIN
    for (caption, frame), image, width in zip(panels, images, widths, strict=True):
        sheet.paste(image, (left, bottom - image.height))
        ImageDraw.Draw(sheet).text((left, bottom + 3), f"{caption}\n{frame.shape}", "black", font)
        left += width + MARGIN
    sheet.save(FOLDER / f"{name}.png", optimize=True)


def save_to_float() -> None:
    ramp = np.linspace(0, 255, 6).astype(np.uint8)
    sheet, font = Image.new("RGB", (590, 110), "white"), ImageFont.load_default(13)
    draw = ImageDraw.Draw(sheet)
    draw.text((MARGIN, 50), "uint8\nfloat32\nmean=0.5, std=0.25", "black", font)
    columns = zip(
        ramp.tolist(), fw.to_float(ramp), fw.to_float(ramp, mean=0.5, std=0.25), strict=True
    )
    for place, (byte, number, normalised) in enumerate(columns):
        left = 150 + 70 * place
        draw.rectangle((left, MARGIN, left + 63, 44), (byte,) * 3, "gray")
        draw.text((left, 50), f"{byte}\n{number:.1f}\n{normalised:.1f}", "black", font)
    sheet.save(FOLDER / "to_float.png", optimize=True)


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    a, b = fw.lookup(scene(0), PALETTE), fw.lookup(scene(1), PALETTE)
    source, presets = ("input", a), fw.presets
    formulas: Any = ("opencv", "gymnasium", "float32", "dreamer")
    methods: Any = ("area", "linear", "nearest")
    filters: Any = ("pillow_bilinear", "pillow_bicubic", "pillow_lanczos")
    kinds: Any = ("vertical", "horizontal", "both")

    save("grayscale", [source, *((f'"{f}"', fw.grayscale(a, formula=f)) for f in formulas)])
    save("max_pool", [("a", a), ("b", b), ("max_pool(a, b)", fw.max_pool(a, b))])
    for name, shown in ("resize", methods), ("resize_pillow", filters):
        save(name, [(f'"{m}"', fw.resize(a, (84, 84), method=m)) for m in shown], zoom=3)
    save("crop", [source, ("35, 0, 160, 160", fw.crop(a, 35, 0, 160, 160))])
    wide = a[26:116]
    for name, size in ("resize_shorter_side", 100), ("resize_with_pad", (128, 128)):
        tall_result, wide_result = ((name, getattr(fw, name)(f, size)) for f in (a, wide))
        save(name, [source, tall_result, ("input", wide), wide_result])
    save("center_crop", [source, ("size 128", fw.center_crop(a, 128))])
    crops = fw.random_crop(np.stack([a] * 3), 128, rng=0)
    save("random_crop", [source, *(("size 128", crop) for crop in crops)])
    shifts = fw.random_shift(np.stack([a] * 3), 20, rng=0)
    save("random_shift", [source, *(("pad 20", shift) for shift in shifts)])
    save("downsample", [source, *((f"step {s}", fw.downsample(a, s)) for s in (2, (1, 3)))])
    padded = fw.pad(a, top=20, bottom=20, left=8, value=200)
    save("pad", [source, ("top=20, bottom=20, left=8, value=200", padded)])
    ramp = np.minimum(np.arange(256) * 28, 255).astype(np.uint8)
    tables = [("a (256,) table", fw.lookup(scene(0), ramp)), ("a (256, 3) table", a)]
    save("lookup", [("indices 0 to 9", scene(0)), *tables])
    save("noise_lines", [(f'"{k}"', fw.noise_lines(a, k, rng=4)) for k in kinds])
    planes = fw.Pipeline().channels_first()(a)
    save("channels_first", [source, *((f"result[{c}]", planes[c]) for c in range(3))])
    save_to_float()
    results = [
        ("SB3_84", presets.SB3_84(a, b)),
        ("CLEANRL_84", presets.CLEANRL_84(a, b)),
        ("DREAMER_64", presets.DREAMER_64(a, b)),
        ("DREAMER_96", presets.DREAMER_96(a, b)),
        ("CROP_80", presets.CROP_80(a)),
        ("PINBALL_84", presets.PINBALL_84(a)),
    ]
    save("presets", results, zoom=2)
    floats = presets.IMAGENET_224(a)
    # The first channel, stretched to bytes so that it can be shown.
    red = np.interp(floats[0], (floats.min(), floats.max()), (0, 255)).astype(np.uint8)
    save(
        "camera_presets",
        [source, ("OPENPI_224", presets.OPENPI_224(a)), ("IMAGENET_224, result[0]", red)],
    )


if __name__ == "__main__":
    main()
