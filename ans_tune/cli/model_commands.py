"""The commands that lead from a study to a model. Each is a call into the function of the same name."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import ans_tune
from ans_tune.cli.options import (
    Address,
    Artifacts,
    AsJson,
    Name,
    Onnx,
    Server,
    Storage,
    TaskName,
    Workers,
    forwarded,
    option,
)

_RUN_AGAIN = "The same command goes on from here."
Folder = Annotated[str, typer.Argument(metavar="DIR", help="An exported model, or its zip file.")]
OwnCode = Annotated[
    str | None,
    option(metavar="MODULE:NAME", help="Your own network and methods, if any, with commas between."),
]
Replace = Annotated[bool, option("--replace", help="Replace another study's export in that folder.")]
Threshold = Annotated[
    float | None,
    option(
        metavar="P",
        help="Of two classes, predict the positive one from this probability. Default: the model's.",
    ),
]
Against = Annotated[
    str | None, option(metavar="DIR", help="Another model, to compare with on the same rows.")
]
WhenUnreadable = Annotated[
    str, typer.Option(metavar="refuse|empty", help="What becomes of a cell such as '2.5 kg' among numbers.")
]


def confirm(
    name: Name,
    top: Annotated[int, typer.Option(metavar="N", help="How many of the best settings.")] = 3,
    seeds: Annotated[int, typer.Option(metavar="N", help="Fresh seeds for each.")] = 5,
    per_method: Annotated[
        bool, typer.Option("--per-method", help="The best of each method, in place of --top.")
    ] = False,
    as_json: AsJson = False,
    workers: Workers = None,
    address: Address = None,
    storage: Storage = None,
) -> None:
    """Retrain the finalists on fresh seeds, and test them."""
    arguments = forwarded(locals(), "as_json")
    from ans_tune.cli import documents, model_views
    from ans_tune.cli.live import watching

    with watching(lambda _: _RUN_AGAIN) as on_progress:
        result = ans_tune.confirm(**arguments, on_progress=on_progress)
    (documents.print_confirmation_json if as_json else model_views.show_confirmation)(result)


def export(
    name: Name,
    output: Annotated[str, option("--output", "-o", metavar="DIR", help="The folder to write.")],
    trial: Annotated[int | None, option(metavar="N", help="Default: auto's model, or else the best.")] = None,
    ensemble: Annotated[bool, option("--ensemble", help="Mix the best trials, where that helps.")] = False,
    onnx: Onnx = False,
    replace: Replace = False,
    storage: Storage = None,
    server: Server = None,
) -> None:
    """Write a trial as a calibrated model, or a function's state."""
    arguments = forwarded(locals())
    from ans_tune.cli import model_views

    written = ans_tune.export(**arguments)
    model_views.show_state(written) if isinstance(written, Path) else model_views.show_model(written)


def predict(
    folder: Folder,
    data: Annotated[
        str, typer.Argument(metavar="DATA", help="A table, an image or a folder of them, or an npz file.")
    ],
    output: Annotated[
        str | None, option("--output", "-o", metavar="FILE.csv", help="Default: standard output.")
    ] = None,
    keep: Annotated[
        list[str] | None,
        option(metavar="COLUMN", help="Copy this column of DATA, such as an ID. May be repeated."),
    ] = None,
    interval: Annotated[
        float | None,
        option(metavar="LEVEL", help="Such as 0.9. Adds lower and upper, or the set of plausible classes."),
    ] = None,
    threshold: Threshold = None,
    abstain: Annotated[
        float | None,
        option(
            metavar="ERROR", help="Such as 0.05. Marks rows to leave, so that the others err no more often."
        ),
    ] = None,
    unfamiliar: Annotated[
        bool,
        option("--unfamiliar", help="Add how unusual each row is beside the training rows, from 0 to 1."),
    ] = False,
    unreadable: WhenUnreadable = "refuse",
    model: OwnCode = None,
) -> None:
    """Predict with an exported model."""
    arguments = forwarded(locals())
    from ans_tune.inference.prediction_csv import csv_blocks

    frame = ans_tune.predict(**arguments, on_note=lambda note: print(f"note: {note}", file=sys.stderr))
    sys.stdout.writelines([f"{output}\n"] if output else csv_blocks(frame))


def evaluate(
    folder: Folder,
    data: Annotated[
        str,
        typer.Argument(
            metavar="DATA", help="A table with the target, a folder of images by class, or an npz file."
        ),
    ],
    target: Annotated[
        str | None, option(metavar="COLUMN", help="Default: the one that the model learnt.")
    ] = None,
    importance: Annotated[
        bool, option("--importance", help="Measure each column's worth, by shuffling it.")
    ] = False,
    by: Annotated[str | None, option(metavar="COLUMN", help="Score each of this column's groups.")] = None,
    against: Against = None,
    threshold: Threshold = None,
    cost: Annotated[
        str | None, option(metavar="fn=N,fp=N", help="Price its mistakes so. Default: as the model was told.")
    ] = None,
    as_json: AsJson = False,
    unreadable: WhenUnreadable = "refuse",
    model: OwnCode = None,
) -> None:
    """Score an exported model on new rows or, without labels, report drift."""
    arguments = forwarded(locals(), "as_json")
    from ans_tune.cli import documents, model_views

    result = ans_tune.evaluate(**arguments)
    (documents.print_evaluation_json if as_json else model_views.show_evaluation)(result)


def auto(
    data: Annotated[
        str, typer.Argument(metavar="DATA", help="A table, an image folder, an npz file or a built-in name.")
    ],
    target: Annotated[
        str | None, option(metavar="COLUMN", help="Default: the column named target or label, else the last.")
    ] = None,
    time: Annotated[str, typer.Option("--time", metavar="TIME", help="Such as 90s, 5m or 2h.")] = "5m",
    name: Annotated[
        str | None, option("--name", metavar="NAME", help="The study's. Default: the data's.")
    ] = None,
    output: Annotated[
        str | None, option("--output", "-o", metavar="DIR", help="Default: NAME-model.")
    ] = None,
    task: TaskName = None,
    metric: Annotated[
        str | None,
        option(metavar="SCORE", help="Such as auc, average_precision, f1, balanced_accuracy, mae or r2."),
    ] = None,
    positive: Annotated[
        str | None,
        option(
            metavar="CLASS", help="Of two, the one that is looked for. Default: yes, true, 1 or the rarer."
        ),
    ] = None,
    cost: Annotated[
        str | None,
        option(metavar="fn=N,fp=N", help="Of a missed positive and of a false alarm. It sets the threshold."),
    ] = None,
    order_by: Annotated[
        str | None,
        option(
            metavar="COLUMN",
            help="A time, or none. The latest rows are held out. Default: a date that the file is sorted by.",
        ),
    ] = None,
    group: Annotated[
        str | None,
        option(
            metavar="COLUMN",
            help="Whose rows are held out together, or none. Default: a repeated column that names people.",
        ),
    ] = None,
    weights: Annotated[str | None, option(metavar="COLUMN", help="How much each row counts.")] = None,
    drop: Annotated[list[str] | None, option(metavar="COLUMN,…", help="Columns not to learn from.")] = None,
    categorical: Annotated[
        list[str] | None,
        option(
            metavar="COLUMN,…", help="Columns of numbers that are only names, or of people who will return."
        ),
    ] = None,
    text: Annotated[
        list[str] | None, option(metavar="COLUMN,…", help="Columns to read as free text.")
    ] = None,
    encoder: Annotated[
        str | None,
        option(
            metavar="NAME", help="Pretrained, for text or images: a name, a folder or none. Default: chosen."
        ),
    ] = None,
    families: Annotated[
        list[str] | None,
        option(metavar="FAMILY,…", help="Of networks, trees, linear and neighbours. Default: all."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Of the split and the search.")] = 0,
    onnx: Onnx = False,
    replace: Replace = False,
    workers: Workers = None,
    address: Address = None,
    artifacts: Artifacts = None,
    storage: Storage = None,
    server: Server = None,
) -> None:
    """Go from data to a calibrated model in a given time."""
    arguments = forwarded(locals())
    from ans_tune.cli import model_views, views
    from ans_tune.cli.live import watching

    with watching(lambda _: _RUN_AGAIN) as on_progress:
        model = ans_tune.auto(**arguments, on_progress=on_progress)
    model_views.show_model(model)
    print(" ", views.Place.of(storage, server).command("report", model.description["study"]))
