"""The regularisers, one file each, behind the protocol in `base`."""

from ans_tune.methods.ans import AnsNetwork
from ans_tune.methods.base import Network
from ans_tune.methods.depth import DepthNetwork
from ans_tune.methods.dropout import DropoutNetwork
from ans_tune.methods.none import PlainNetwork

NETWORKS: dict[str, type[Network]] = {
    "none": PlainNetwork,
    "dropout": DropoutNetwork,
    "ans": AnsNetwork,
    "depth": DepthNetwork,
}
