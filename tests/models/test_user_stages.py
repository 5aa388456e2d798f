from torch import nn

from ans_tune.models.user import user_stages


def test_the_dry_run_leaves_each_layer_in_the_mode_that_it_was_built_in():
    live, frozen = nn.BatchNorm1d(4), nn.BatchNorm1d(4).eval()
    stages, _ = user_stages(lambda: [live, frozen], (4,), 8, 1)
    assert [module.training for module in (*stages, live, frozen)] == [True, True, True, False]
    assert live.num_batches_tracked == 0
