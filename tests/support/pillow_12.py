"""Python 3.10 has no Pillow 13. There, two calls of Pillow 12 give 13's order of passes."""

import PIL
from PIL import Image


def go_down_first_as_13_does():
    if int(PIL.__version__.partition(".")[0]) >= 13:
        return
    resize = Image.Image.resize

    def in_order(image, size, *arguments, **options):
        (width, height), fewer_rows = size, image.height - size[1]
        # Pillow 12.2 goes down first on very narrow frames, so neither order is left to it.
        is_down_first = fewer_rows > max(0, 2 * (image.width - width))
        between = (image.width, height) if is_down_first else (width, image.height)
        return resize(resize(image, between, *arguments, **options), size, *arguments, **options)

    Image.Image.resize = in_order
