"""Small made-up data, of the kinds that users bring."""

import numpy as np
import pandas as pd
from PIL import Image


def customers(rows=300):
    """`plan` follows from age, income and region."""
    random = np.random.default_rng(0)
    age, income = random.integers(18, 80, rows), random.normal(50, 15, rows).round(2)
    region = random.choice(["north", "south", "côte"], rows)
    spend = age / 20 + income / 15 + (region == "south") + random.normal(0, 0.2, rows)
    return pd.DataFrame(
        {
            "id": np.arange(rows) + 1000,
            "age": age,
            "income": np.where(np.arange(rows) % 17 == 0, np.nan, income),
            "region": region,
            "joined": [f"2024-{1 + row % 12:02}-{1 + row % 28:02}" for row in range(rows)],
            "comment": [f"note number {row}" for row in range(rows)],
            "plan": np.array(["basic", "plus", "pro"])[np.searchsorted([5.5, 6.8], spend)],
        }
    )


def bright_patches(rows=120, side=8):
    """Images with one bright band, and the band's number."""
    labels = np.arange(rows) % 3
    images = np.random.default_rng(0).integers(0, 100, (rows, side, side), np.uint8)
    for image, label in zip(images, labels, strict=True):
        image[label * side // 3 : (label + 1) * side // 3] += 150
    return images, labels


def write_images(folder, rows=60, names=("a", "b", "c"), side=8):
    for row, (image, label) in enumerate(zip(*bright_patches(rows, side), strict=True)):
        (folder / names[label]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).convert("RGB").save(folder / names[label] / f"{row:03}.jpg", quality=95)
    return folder
