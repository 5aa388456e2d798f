"""Runs a job by starting a user's command for each of its trials, in turn."""

import hashlib

from ans_tune.commands.journal import Journal
from ans_tune.commands.run import NotResumedError, Run
from ans_tune.commands.script import Script
from ans_tune.functions.channel import TrialChannel
from ans_tune.functions.folder import TrialFolder
from ans_tune.functions.turns import TurnTrainer
from ans_tune.jobs import JobUpdate


class CommandTrainer(TurnTrainer):
    def __init__(self, script: Script, device: object) -> None:
        """The command finds its device through the worker's environment."""
        super().__init__(script)
        self._script = script

    def run_trial(self, channel: TrialChannel) -> JobUpdate:
        for notice in self._script.enter():
            channel.tell(notice)
        folder, last = TrialFolder(channel), None
        try:
            folder.open(as_left=True)
            last = self._run(channel, folder)
        finally:
            folder.close(last)
        return last

    def observe(self, report: JobUpdate) -> None:
        """A run keeps to the time limit itself, since only it has the command's last lines."""
        super().observe(report)
        report.busy = report.busy and (report.busy[0], 0.0)

    def _run(self, channel: TrialChannel, folder: TrialFolder) -> JobUpdate:
        script, settings, epochs = self._script, channel.member.settings, channel.job.epochs
        journal, path = None, None
        if "folder" in script.line.placeholders:
            made_of = [script.line.words, sorted(script.checksums.values()), sorted(settings.items()), epochs]
            path = folder.path
            journal = Journal(path, hashlib.sha256(ascii(made_of).encode()).hexdigest())
        arguments = script.line.arguments(settings, epochs=epochs, folder=path)
        if channel.member.curve:
            channel.log(b"\n[the command is started again]\n")
        try:
            return Run(script, channel, arguments, journal).outcome()
        except NotResumedError:
            assert journal
            journal.clear()
            channel.log(b"\n[it has not resumed, so it is started again in an empty folder]\n")
            return Run(script, channel, arguments, journal).outcome()
