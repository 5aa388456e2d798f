"""The process of one rank. It lives from trial to trial, since importing torch takes seconds."""

import contextlib
import os
import sys
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from queue import Empty

import torch
import torch.distributed as distributed

from ans_tune.errors import first_line
from ans_tune.functions.channel import TrialChannel
from ans_tune.functions.folder import TrialFolder
from ans_tune.functions.output import Capture
from ans_tune.functions.trainer import FunctionTrainer
from ans_tune.jobs import JobUpdate
from ans_tune.ranks.channels import FollowingChannel, LeadingChannel
from ans_tune.ranks.folder import RankFolder
from ans_tune.ranks.messages import Broken, Call, Done, Setup, StartAgain
from ans_tune.ranks.post import Post

# A rank that has ended keeps its group so long, for the others to end their last collective.
_SECONDS_BEFORE_LEAVING = 2.0


def main(descriptor: int) -> None:
    os.set_inheritable(descriptor, False)
    connection = Connection(descriptor)
    setup: Setup = connection.recv()
    post = Post(connection, setup.rank, setup.world_size)
    try:
        trainer = _RankTrainer(setup, post)
        post.send(Done(JobUpdate()))
        while True:
            post.send(Done(trainer.run(_next_call(post))))
    except StartAgain as wish:
        post.send(wish)
    except Exception as error:
        post.send(Broken(f"cannot go on: {first_line(error)}"))


def placement(rank: int, world_size: int, gpus: int) -> tuple[torch.device, str]:
    """A rank's device, and the backend. NCCL refuses two ranks on one GPU."""
    if not gpus:
        return torch.device("cpu"), "gloo"
    return torch.device("cuda", rank * gpus // world_size), "nccl" if gpus >= world_size else "gloo"


def _next_call(post: Post) -> Call:
    """Leaving the group fails a collective in which another rank would wait for this one for ever."""
    call = None
    with contextlib.suppress(Empty):
        call = post.next_call(_SECONDS_BEFORE_LEAVING)
    if distributed.is_initialized():
        distributed.destroy_process_group()
    return call or post.next_call()


class _RankTrainer(FunctionTrainer):
    def __init__(self, setup: Setup, post: Post) -> None:
        self._post = post
        gpus = torch.cuda.device_count() if setup.on_gpu else 0
        device, self._backend = placement(post.rank, post.world_size, gpus)
        if gpus:
            torch.cuda.set_device(device)
        self._announce()
        super().__init__(setup.program, device)
        self._capture = _LeftToTheWorker()

    def run(self, call: Call) -> JobUpdate:
        self._asked = call
        channel = FollowingChannel if self._post.rank else LeadingChannel
        return self.run_trial(channel(self._program, call, self._post))

    def _call(self, channel: TrialChannel, folder: TrialFolder) -> JobUpdate:
        self._announce()  # Lightning takes some of it back as it ends.
        rendezvous = Path(self._asked.rendezvous).as_uri()
        distributed.init_process_group(
            self._backend, rendezvous, rank=channel.rank, world_size=channel.world_size
        )
        return super()._call(channel, RankFolder(channel, self._asked.folder))

    def _announce(self) -> None:
        """Libraries look for what torchrun sets. The ranks share a node, so they listen on loopback only."""
        os.environ |= dict.fromkeys(("RANK", "LOCAL_RANK"), str(self._post.rank))
        os.environ |= dict.fromkeys(("WORLD_SIZE", "LOCAL_WORLD_SIZE"), str(self._post.world_size))
        loopback = "lo" if sys.platform == "linux" else "lo0"
        os.environ |= dict.fromkeys(("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"), loopback)


class _LeftToTheWorker(Capture):
    """A rank prints straight to its worker's file, so that its last words outlive a crash."""

    @contextlib.contextmanager
    def catching(self) -> Iterator[None]:
        try:
            yield
        finally:
            sys.stdout.flush()
            sys.stderr.flush()
