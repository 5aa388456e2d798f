import pytest
import torch

from ans_tune.training.optimisers import AdamW, FusedAdamW, Rates, Sgd, schedule_factors

RATES = [Rates(0.1, 0.05, 0.9), Rates(0.003, 0.0, 0.5), Rates(0.02, 0.3, 0.0), Rates(0.1, 0.05, 0.9)]


def reference(kind, weights, rates):
    if kind is not Sgd:
        return torch.optim.AdamW([weights], rates.lr, weight_decay=rates.weight_decay)
    return torch.optim.SGD(
        [weights], rates.lr, rates.momentum, weight_decay=rates.weight_decay, nesterov=rates.momentum > 0
    )


@pytest.mark.parametrize("members", [1, 4])
@pytest.mark.parametrize("kind", [AdamW, FusedAdamW, Sgd])
def test_each_member_follows_torch_optim(kind, members):
    epochs, steps, stream = 3, 4, torch.Generator().manual_seed(0)
    values = torch.randn(members, 21, dtype=torch.float64, generator=stream)
    expected = [row.clone() for row in values]
    references = [reference(kind, row, rates) for row, rates in zip(expected, RATES, strict=False)]
    schedules = [torch.optim.lr_scheduler.CosineAnnealingLR(one, epochs * steps) for one in references]
    optimiser = kind(values, RATES[:members], steps)
    for epoch in range(epochs):
        optimiser.start_epoch(schedule_factors("cosine", epoch + 1, epochs, steps), epoch * steps)
        for _ in range(steps):
            optimiser.gradients.normal_(generator=stream)
            for row, gradient in zip(expected, optimiser.gradients, strict=True):
                row.grad = gradient.clone()
            for stepper in (optimiser, *references, *schedules):
                stepper.step()
    torch.testing.assert_close(values, torch.stack(expected), rtol=0, atol=1e-12)


def test_the_step_schedule_drops_tenfold_at_epochs_60_and_90_of_120():
    factors = [schedule_factors("step", epoch, 120, 5).unique().item() for epoch in (60, 61, 90, 91)]
    assert factors == pytest.approx([1, 0.1, 0.1, 0.01])


def test_the_constant_schedule_stays_at_one():
    assert schedule_factors("constant", 7, 9, 3).tolist() == [1, 1, 1]
