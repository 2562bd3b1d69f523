"""Pipelines that reproduce well-known recipes byte for byte. Each takes RGB frames."""

from framewarp._native import Pipeline

__all__ = [
    "CLEANRL_84",
    "CROP_80",
    "DREAMER_64",
    "DREAMER_96",
    "IMAGENET_224",
    "OPENPI_224",
    "PINBALL_84",
    "SB3_84",
]

SB3_84 = Pipeline().max_pool().grayscale(keep_dim=True).resize((84, 84))
"""Stable-Baselines3's order, on the last two frames. Gives (84, 84, 1)."""

CLEANRL_84 = Pipeline().max_pool().resize((84, 84)).grayscale()
"""CleanRL's order on Gymnasium 0.29, on the last two frames. Gives (84, 84)."""

DREAMER_64 = Pipeline().max_pool().resize((64, 64), method="pillow_bilinear", pillow=12)
"""DreamerV3's `atari100k` config, on the last two frames. Gives (64, 64, 3)."""

DREAMER_96 = (
    Pipeline()
    .max_pool()
    .resize((96, 96), method="pillow_bilinear", pillow=12)
    .grayscale(formula="dreamer", keep_dim=True)
)
"""DreamerV3's `atari` config, on the last two frames. Gives (96, 96, 1)."""

CROP_80 = Pipeline().grayscale(formula="float32", keep_dim=True).crop(35, 0, 160, 160).downsample(2)
"""Every second pixel of the playing field of a 210x160 screen. Gives (80, 80, 1)."""

PINBALL_84 = Pipeline().pad(top=20, bottom=20).grayscale().resize((84, 84))
"""A 210x160 recording, padded with black to 250 rows first. Gives (84, 84)."""

OPENPI_224 = Pipeline().resize_with_pad((224, 224))
"""What openpi's client sends a policy: the whole frame, amid black. Gives (224, 224, 3)."""

IMAGENET_224 = (
    Pipeline()
    .resize_shorter_side(256)
    .center_crop(224)
    .channels_first()
    .to_float(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))
)
"""torchvision's chain for encoders trained on ImageNet. Gives (3, 224, 224) float32."""
