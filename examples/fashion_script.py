"""An ordinary training script, which knows nothing of ans-tune. fashion_script.yaml tunes it.

    python fashion_script.py --lr 0.1 --width 64 --epochs 9
    ans-tune run fashion_script.yaml

It trains a network with one hidden layer on a part of Fashion-MNIST. The files come from Debian's package
dataset-fashion-mnist, or from the folder that --data names. The same arguments give the same `val_acc`.
"""

import argparse
import gzip
import os
import timeit
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = "1"  # More threads would add up in another order.

import numpy as np

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("--lr", type=float, default=0.05)
parser.add_argument("--momentum", type=float, default=0.9)
parser.add_argument("--decay", type=float, default=1e-4)
parser.add_argument("--width", type=int, default=64)
parser.add_argument("--batch", type=int, default=128)
parser.add_argument("--epochs", type=int, default=27)
parser.add_argument("--rows", type=int, default=8000, help="To train on. A quarter as many validate.")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--data", type=Path, default="/usr/share/datasets/fashion-mnist")
parser.add_argument("--out", type=Path, help="A folder for the weights.")
args = parser.parse_args()


def read(name, header, size):
    with gzip.open(args.data / name) as file:
        return np.frombuffer(file.read(header + size * (args.rows + args.rows // 4))[header:], np.uint8)


images = read("train-images-idx3-ubyte.gz", 16, 784).reshape(-1, 784).astype(np.float32) / 255 - 0.3
labels = read("train-labels-idx1-ubyte.gz", 8, 1)
random = np.random.default_rng(args.seed)
first = random.standard_normal((784, args.width), np.float32) * (2 / 784) ** 0.5
second = random.standard_normal((args.width, 10), np.float32) * (1 / args.width) ** 0.5
weights = [first, np.zeros(args.width, np.float32), second, np.zeros(10, np.float32)]
speeds = [np.zeros_like(one) for one in weights]


def forward(x):
    hidden = np.maximum(x @ weights[0] + weights[1], 0)
    return hidden, hidden @ weights[2] + weights[3]


def step(x, y, rate):
    hidden, logits = forward(x)
    error = np.exp(logits - logits.max(1, keepdims=True))
    error /= error.sum(1, keepdims=True)
    error[np.arange(len(y)), y] -= 1
    error /= len(y)
    inner = (error @ weights[2].T) * (hidden > 0)
    gradients = [x.T @ inner, inner.sum(0), hidden.T @ error, error.sum(0)]
    for weight, speed, gradient in zip(weights, speeds, gradients, strict=True):
        speed *= args.momentum
        speed += gradient + args.decay * weight
        weight -= rate * speed


for epoch in range(1, args.epochs + 1):
    order = random.permutation(args.rows)
    for start in range(0, args.rows, args.batch):
        rows = order[start : start + args.batch]
        step(images[rows], labels[rows], args.lr * (1 - (epoch - 1) / args.epochs))
    accuracy = (forward(images[args.rows :])[1].argmax(1) == labels[args.rows :]).mean()
    latency = min(timeit.repeat(lambda: forward(images[:256]), number=1, repeat=5))
    print(f"epoch {epoch}/{args.epochs} val_acc={accuracy:.4f} latency_ms={1000 * latency:.3f}")

if args.out:
    args.out.mkdir(parents=True, exist_ok=True)
    np.savez(args.out / "weights.npz", *weights)
