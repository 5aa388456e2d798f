"""The regularisers, one file each, as subclasses of `base.Method`."""

from ans_tune.methods.ans import AnsNetwork
from ans_tune.methods.base import Method
from ans_tune.methods.depth import DepthNetwork
from ans_tune.methods.dropout import DropoutNetwork
from ans_tune.methods.none import PlainNetwork

NETWORKS: dict[str, type[Method]] = {
    "none": PlainNetwork,
    "dropout": DropoutNetwork,
    "ans": AnsNetwork,
    "depth": DepthNetwork,
}
