import torch
from training.packs import CPU, patterns

from ans_tune.training.augment import augment
from ans_tune.training.device import Arithmetic
from ans_tune.training.feed import Feed


def served(data, seeds, epoch):
    """An epoch's inputs, labels and noise, each as seeds × all that was served."""
    feed = Feed(data, Arithmetic.choose(CPU, "auto"), seeds, 2, 5, False)
    batches = [[part.clone() for part in feed.next_batch()] for n in feed.blocks(epoch) for _ in range(n)]
    return [torch.cat(parts, 1) for parts in zip(*batches, strict=True)]


def test_an_epoch_serves_each_row_once_with_its_label():
    data = patterns(140)
    inputs, labels, _ = served(data, [0], 1)
    rows = torch.cdist(inputs[0].flatten(1), data.standardise(data.inputs, torch.float32).flatten(1)).argmin(
        1
    )
    assert sorted(rows.tolist()) == list(range(140))
    assert torch.equal(labels[0], data.labels[rows])


def test_batches_and_noise_depend_on_the_seed_and_the_epoch_alone(data):
    for alone, packed, later in zip(
        served(data, [3], 1), served(data, [8, 3], 1), served(data, [3], 2), strict=True
    ):
        assert torch.equal(alone[0], packed[1])
        assert not torch.equal(alone[0], packed[0])
        assert not torch.equal(alone, later)


def test_a_crop_shifts_and_pads_with_black_and_a_flip_mirrors():
    images = torch.arange(1, 2 * 3 * 32 * 32 + 1).view(2, 3, 32, 32)
    noise = torch.tensor([[0.0, 0.999, 0.9], [0.5, 0.5, 0.1]])
    shifted, mirrored = augment(images, noise, crop=True, flip=True)
    assert torch.equal(shifted[:, 4:, :28], images[0, :, :28, 4:])
    assert shifted.count_nonzero() == 3 * 28 * 28
    assert torch.equal(mirrored, images[1].flip(-1))
    assert torch.equal(augment(images, noise, crop=False, flip=True)[0], images[0])
    assert torch.equal(augment(images, noise, crop=True, flip=False)[1], images[1])
