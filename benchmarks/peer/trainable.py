"""One trial: a DataLoader, torch.optim, and a report to Ray Tune after every epoch."""

import time
from typing import Any

import torch
from networks import Settings, build_network
from ray import tune
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset

BINS = 15
VALIDATION_BATCH = 512


def train(params: Settings, data: dict[str, Any], study: dict[str, Any]) -> None:
    started = time.time()
    torch.set_num_threads(1)
    torch.backends.cudnn.benchmark = True
    settings = study["fixed"] | params
    device = torch.device("cuda" if study["on_gpu"] else "cpu")
    torch.manual_seed(settings["seed"])

    training, validation = (TensorDataset(*map(torch.from_numpy, data[s])) for s in ("train", "validation"))
    batch_size = min(settings["batch_size"], len(training))
    batches = DataLoader(training, batch_size, shuffle=True, drop_last=True, pin_memory=study["on_gpu"])
    validation_batches = DataLoader(validation, VALIDATION_BATCH, pin_memory=study["on_gpu"])

    shape = tuple(training[0][0].shape)
    network = build_network(study["model"], shape, data["classes"], len(training), settings)
    network.to(device, memory_format=torch.channels_last)
    optimiser = build_optimiser(network, settings)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, study["epochs"] * len(batches))

    for _ in range(study["epochs"]):
        network.train()
        for inputs, labels in batches:
            labels = labels.to(device, non_blocking=True)
            logits = forward(network, inputs, device)
            fit = functional.cross_entropy(logits.flatten(0, 1), labels.repeat(len(logits)))
            loss = fit + network.penalty(logits, labels)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
        scores = validate(network, validation_batches, device)
        tune.report(scores | {"started": started, "ended": time.time()})


def build_optimiser(network: nn.Module, settings: Settings) -> torch.optim.Optimizer:
    weights = dict(network.named_parameters())
    sticks = weights.pop("raw_sticks", None)
    groups: list[dict[str, Any]] = [{"params": list(weights.values())}]
    if sticks is not None:
        groups.append({"params": [sticks], "lr": settings["depth.structure_lr"], "weight_decay": 0})
    return torch.optim.AdamW(groups, settings["lr"], weight_decay=settings["weight_decay"], fused=True)


def forward(network: nn.Module, inputs: Tensor, device: torch.device) -> Tensor:
    inputs = inputs.to(device, non_blocking=True)
    if device.type == "cpu":
        return network(inputs)
    with torch.autocast("cuda", torch.bfloat16):
        return network(inputs).float()


@torch.inference_mode()
def validate(network: nn.Module, batches: DataLoader, device: torch.device) -> dict[str, float]:
    network.eval()
    outputs = [(forward(network, inputs, device).softmax(-1).mean(0), labels) for inputs, labels in batches]
    probabilities, labels = (torch.cat(column).cpu() for column in zip(*outputs, strict=True))
    confidence, predicted = probabilities.max(1)
    correct = (predicted == labels).float()
    bins = torch.bucketize(confidence, torch.arange(1, BINS) / BINS)
    gaps = torch.zeros(BINS).index_add_(0, bins, correct - confidence)
    return {"accuracy": correct.mean().item(), "ece": gaps.abs().sum().item() / len(labels)}
