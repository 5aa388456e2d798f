import pytest
from rig.samples import customers

import ans_tune


@pytest.fixture
def engine(workers):
    """Real training, in this process."""
    workers.work = None
    return workers


@pytest.fixture
def exported(engine):
    """Runs a small study of `customers`, or of a changed table, and exports it to the folder `model`."""

    def exported(table=None, **study):
        (customers() if table is None else table).to_csv("t.csv", index=False)
        space = {"width": 16, "layers": 1, "lr": 0.03}
        status = ans_tune.run({"name": "s", "data": "t.csv", "epochs": 10, "space": space} | study)
        return ans_tune.export(status.name, "model")

    return exported
