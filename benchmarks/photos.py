"""`ans-tune predict` on a folder of photos, against a script that runs only the model's encoder. The aim is 1.2 times.

    ans-tune auto PHOTOS --encoder photos -o model
    python benchmarks/photos.py model OTHER_PHOTOS [--repeats 3]

The encoder must be one of transformers that lies in the hub's cache. The script crops the same photos to the same size
with Pillow, and encodes them in batches of 16. Times are of whole commands, which take turns, and are medians.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ans_tune.sources.images import image_files

BARE = """
import sys
import numpy as np, torch
from PIL import Image, ImageOps
from transformers import AutoModel

name, revision, side = sys.argv[1], sys.argv[2], int(sys.argv[3])
network = AutoModel.from_pretrained(name, revision=revision, local_files_only=True)
files = sys.stdin.read().splitlines()
with torch.inference_mode():
    for start in range(0, len(files), 16):
        images = [ImageOps.fit(Image.open(file).convert("RGB"), (side, side)) for file in files[start : start + 16]]
        network(pixel_values=torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2) / 255)
"""


def seconds_of(arguments: list[object], given: str) -> float:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    command, started = [sys.executable, *map(str, arguments)], time.perf_counter()
    ended = subprocess.run(command, input=given, env=environment, capture_output=True, text=True)
    if ended.returncode:
        sys.exit(ended.stderr)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    encoder, files = (
        json.loads((options.model / "model.json").read_text())["encoder"],
        image_files(options.photos),
    )
    with tempfile.TemporaryDirectory() as folder:
        programs = [
            ["-c", BARE, encoder["name"], encoder["revision"], encoder["side"]],
            ["-m", "ans_tune", "predict", options.model, options.photos, "-o", Path(folder, "predicted.csv")],
        ]
        rounds = [
            [seconds_of(one, "\n".join(map(str, files))) for one in programs] for _ in range(options.repeats)
        ]
    bare, ours = map(statistics.median, zip(*rounds, strict=True))
    print(f"{len(files):,} photos, {encoder['name']} at {encoder['side']} pixels")
    print(f"the encoder alone {bare:.1f} s, predict {ours:.1f} s: {ours / bare:.2f}×")


if __name__ == "__main__":
    main()
