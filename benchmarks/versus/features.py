"""Writes a pretrained ResNet-50's 2,048 pooled features of CIFAR-10, for `ans.py`.

    python benchmarks/versus/features.py FOLDER OUT.npz

FOLDER holds train/CLASS/*.jpg and test/CLASS/*.jpg, as in the repository YoongiKim/CIFAR-10-images. The weights are
downloaded from Hugging Face. The images are enlarged to 128 pixels, not the usual 224, to suit one core.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image

PIXELS, ROWS = 128, {"train": 8000, "test": 4000}


@torch.inference_mode()
def features_of(network, files):
    mean, spread = (torch.tensor(network.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    batches = []
    for start in range(0, len(files), 16):
        images = [
            Image.open(one).convert("RGB").resize((PIXELS, PIXELS)) for one in files[start : start + 16]
        ]
        pixels = torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2) / 255
        batches.append(network(((pixels - mean) / spread).bfloat16()).float())
    return torch.cat(batches).numpy()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    network = timm.create_model("resnet50.a1_in1k", pretrained=True, num_classes=0).eval()
    network = network.to(torch.bfloat16, memory_format=torch.channels_last)
    arrays = {}
    for split, rows in ROWS.items():
        files = sorted((arguments.folder / split).glob("*/*.jpg"))
        classes = sorted({one.parent.name for one in files})
        files = [files[place] for place in np.random.default_rng(0).permutation(len(files))[:rows]]
        arrays[f"x_{split}"] = features_of(network, files)
        arrays[f"y_{split}"] = np.array([classes.index(one.parent.name) for one in files])
        print(f"{rows:,} {split} rows, after {time.process_time():.0f} core-seconds", flush=True)
    np.savez(arguments.out, **arrays)


if __name__ == "__main__":
    main()
