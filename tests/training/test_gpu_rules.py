"""The rules that the simulated GPU enforces. On a real GPU these tests show that they are CUDA's own."""

import threading

import pytest
import torch

pytestmark = pytest.mark.usefixtures("gpu")


def ones(size=3):
    return torch.ones(size, device="cuda")


def captured(function):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = function()
    return graph, result


def test_results_views_and_gradients_stay_on_the_device():
    layer = torch.nn.Linear(3, 2).to("cuda")
    outputs = torch.vmap(layer)(ones(6).view(2, 3))
    gradients = torch.autograd.grad(outputs[1:].sum(), list(layer.parameters()))
    assert all(one.is_cuda and one.device.type == "cuda" for one in (outputs, outputs[0], *gradients))
    assert outputs.cpu().is_cpu and outputs.new_zeros(1, device="cpu").is_cpu and torch.ones(1).is_cpu


def test_a_new_thread_has_the_device_too():
    seen = []
    thread = threading.Thread(target=lambda: seen.append(ones().device.type))
    thread.start()
    thread.join()
    assert seen == ["cuda"]


@pytest.mark.parametrize(
    "mix",
    [
        lambda: ones() + torch.ones(3),
        lambda: torch.cat([ones(), torch.ones(3)]),
        lambda: ones().index_select(0, torch.arange(2)),
        lambda: torch.ones(3)[ones().long()],
        lambda: torch.zeros(()).add_(ones().sum()),
        lambda: torch.nn.Linear(3, 2)(ones()[None]),
        lambda: ones().uniform_(generator=torch.Generator()),
        lambda: torch.rand(3, generator=torch.Generator("cuda")),
        lambda: ones().numpy(),
    ],
)
def test_a_tensor_or_generator_on_the_wrong_device_is_refused(mix):
    with pytest.raises((RuntimeError, TypeError), match="device"):
        mix()


def test_a_host_scalar_and_host_indices_are_taken():
    assert (ones() * torch.tensor(2.0))[torch.arange(2)].tolist() == [2, 2]


every_wait = pytest.mark.parametrize(
    "wait",
    [
        lambda values: values.sum().item(),
        lambda values: bool(values[0]),
        lambda values: values.tolist(),
        lambda values: values.cpu(),
        lambda values: values.nonzero(),
        lambda values: values[values > 0],
        lambda values: values.copy_(torch.ones(3)),
        lambda values: torch.tensor([1.0], device="cuda"),
    ],
)


@every_wait
@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
def test_the_sync_debug_mode_refuses_a_wait_for_the_device(wait):
    values = ones()
    torch.cuda.set_sync_debug_mode("error")
    try:
        with pytest.raises(RuntimeError, match="synchronizing"):
            wait(values)
    finally:
        torch.cuda.set_sync_debug_mode("default")


@every_wait
def test_a_wait_for_the_device_fails_a_capture(simulator, wait):
    values = ones()
    with pytest.raises(RuntimeError, match="during capture") as failure:
        captured(lambda: wait(values))
    assert "not permitted when stream is capturing" in str(failure.value.__context__)


def test_a_capture_does_nothing_and_each_replay_does_it_once():
    count = ones()
    graph, doubled = captured(lambda: count.add_(1) * 2)
    assert count.tolist() == [1] * 3
    graph.replay()
    graph.replay()
    assert (count.tolist(), doubled.tolist()) == ([3] * 3, [6] * 3)


def test_a_capture_looks_at_no_index():
    values, index = ones().cumsum(0), ones(1).long() * 9
    graph, picked = captured(lambda: values.index_select(0, index))
    index.fill_(1)
    graph.replay()
    assert picked.tolist() == [2]


def test_a_replay_reads_the_buffers_and_host_values_of_its_capture():
    first, factor = ones(), torch.tensor(2.0)
    inputs = [first]
    graph, result = captured(lambda: inputs[0] * factor)
    inputs[0] = ones() * 100
    factor.fill_(100)
    first.fill_(3)
    graph.replay()
    assert result.tolist() == [6] * 3


def test_replays_draw_what_plain_kernels_would_from_the_devices_own_generator():
    host_state = torch.get_rng_state()
    graph, drawn = captured(lambda: torch.rand(3, device="cuda"))
    torch.cuda.manual_seed(1)
    plain = [torch.rand(3, device="cuda").tolist() for _ in range(2)]
    torch.cuda.manual_seed(1)
    assert [graph.replay() or drawn.tolist() for _ in range(2)] == plain
    assert plain[1] != plain[0] != torch.rand(3, generator=torch.Generator().manual_seed(1)).tolist()
    assert torch.equal(torch.get_rng_state(), host_state)


def test_autocast_rounds_a_product():
    with torch.autocast("cuda", torch.bfloat16):
        assert (ones()[None] @ ones()[:, None]).dtype == torch.bfloat16


def test_a_stream_must_wait_for_another_whose_result_it_uses(simulator):
    with torch.cuda.stream(side := torch.cuda.Stream()):
        values = ones()
    with pytest.raises(AssertionError, match="another stream"):
        values.sum()
    torch.cuda.current_stream().wait_stream(side)
    assert values.sum() == 3
