"""What each page offers in place of the command line's options. A form's labels come from here too."""

from ans_tune.notes import Vocabulary

LABELS = {
    "target": "Predict",
    "time": "Time",
    "name": "Name",
    "task": "Task",
    "metric": "Score to aim for",
    "positive": "Class to look for",
    "order_by": "Test on the latest rows by",
    "group": "Keep together the rows of one",
    "weights": "Weigh rows by",
    "drop": "Leave out",
    "categorical": "As categories",
    "text": "As free text",
    "families": "Kinds of model",
    "encoder": "Pretrained encoder",
    "seed": "Seed",
    "trials": "Trials in all",
    "keep": "Columns to keep",
    "interval": "Interval",
    "threshold": "Threshold",
    "abstain": "Abstain",
    "unfamiliar": "Rate unfamiliar rows",
    "unreadable": "Count unreadable cells as empty",
    "labels": "Column of true values",
    "by": "Break down by the column",
    "against": "Compare with the study",
    "importance": "Measure each column's worth",
}
_OF_DATA = ("target", "positive", "order_by", "group", "weights", "drop", "categorical", "text", "encoder")
_OF_AUTO = (*_OF_DATA, "time", "name", "task", "metric", "families", "seed")
_OF_ANSWERS = ("keep", "interval", "threshold", "abstain", "unfamiliar", "by", "against", "importance")
_ALLOWED = {"data": "data", "model": "networks and methods", "function": "functions", "command": "commands"}
_ALLOWED |= {"encoder": "encoders", "tracker": "trackers"}
_OF_THE_OPERATOR = {f"--allow-{flag}": f"the option for allowed {what}" for flag, what in _ALLOWED.items()}
_OF_THE_OPERATOR["--max-upload"] = "that limit"


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _controls(*names: str, where: str = "") -> dict[str, str]:
    return {_flag(name): f"“{LABELS[name]}{{}}”{where}" for name in names}


_KEYS = {_flag(name): f"“data.{name}{{}}”" for name in _OF_DATA}
_KEYS |= {_flag(name): f"“{name}{{}}”" for name in ("name", "task", "trials")}
_UNREADABLE = {"--unreadable": f"a tick to “{LABELS['unreadable']}”"}
_ANSWERING = _controls(*_OF_ANSWERS) | _UNREADABLE
_BUTTONS = {"stop": "“Stop”", "resume": "“Resume” or “Extend”", "resume --time": "“Extend”"}
_BUTTONS |= {"predict": "“Predict”", "evaluate": "“Evaluate”"}

PLAIN = Vocabulary(_OF_THE_OPERATOR)
TABLE_FORM = Vocabulary(_OF_THE_OPERATOR | _controls(*_OF_AUTO), {"resume": "“Extend” on its page"})
STUDY_FORM = Vocabulary(_OF_THE_OPERATOR | _KEYS, {"resume": "“Extend” on its page"})
DIALOGS = Vocabulary(
    _OF_THE_OPERATOR | _ANSWERING | _controls("time", "trials") | {"--target": f"“{LABELS['labels']}”"},
    _BUTTONS,
)


def of_a_study(*, is_auto: bool, is_server: bool) -> Vocabulary:
    """Its notices advise on choices that only a new study can make."""
    if not is_server:
        return Vocabulary(_KEYS)
    choices = _controls(*_OF_AUTO, where=" (in a new study)") if is_auto else _KEYS
    buttons = _BUTTONS | {"evaluate --importance": "“Evaluate”"}
    return Vocabulary(_OF_THE_OPERATOR | choices | _ANSWERING | _controls("time"), buttons)


def of_a_path(path: str) -> Vocabulary:
    """That of the page from which a request comes."""
    if path in ("/new/columns", "/new/auto"):
        return TABLE_FORM
    return {"new": STUDY_FORM, "study": DIALOGS}.get(path.split("/")[1], PLAIN)
