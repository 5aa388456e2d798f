import ans_tune


def test_check_names_batch_sizes_that_all_hold_every_row():
    def notices(sizes):
        study = {"name": "s", "data": {"name": "digits", "limit": 200}, "space": {"batch_size": sizes}}
        return [notice for notice in ans_tune.check(study).notices if "batch_size" in notice]

    assert len(notices([256, 512])) == 1
    assert notices([32, 512]) == []
