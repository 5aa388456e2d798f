from hypothesis import given
from hypothesis import strategies as st

from ans_tune.cluster.share import Share


@given(st.integers(0, 100), st.integers(1, 20))
def test_shares_are_even_and_leave_no_worker_idle_and_no_driver_without(workers, drivers):
    shares = [Share(rank, drivers).of(workers) for rank in range(drivers)]
    assert sum(shares) == (workers and max(workers, drivers))
    assert max(shares) - min(shares) <= 1
