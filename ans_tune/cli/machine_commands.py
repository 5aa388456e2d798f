"""The command that examines this machine."""

import json
from dataclasses import asdict

import typer

import ans_tune
from ans_tune.cli.options import AsJson


def doctor(as_json: AsJson = False) -> None:
    """Prove this machine's devices and fast paths. Attach the output to a bug report."""
    found = ans_tune.doctor()
    if as_json:
        print(json.dumps(asdict(found)))
    else:
        print(", ".join(f"{name} {version}" for name, version in found.versions.items()))
        for device in found.devices:
            print(f"{device['name']}: {device['description']}, {int(device['memory']) / 2**30:.0f} GiB")
        width = max(len(check.name) for check in found.checks)
        for check in found.checks:
            print(f"{check.result:<8} {check.device or '':<7} {check.name:<{width}}  {check.detail}")
    raise typer.Exit(0 if found.passed else 1)
