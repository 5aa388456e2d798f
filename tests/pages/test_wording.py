"""No page shows a flag or a backtick, whichever of the package's messages it meets."""

import ast
import re
from pathlib import Path

import pytest

import ans_tune
from ans_tune.errors import Failure, InputError, NameTakenError, TooFewForFoldsError, about, faults_in
from ans_tune.notes import Vocabulary, worded
from ans_tune.server.pages import vocabulary
from ans_tune.server.pages.vocabulary import DIALOGS, STUDY_FORM, TABLE_FORM

PACKAGE = Path(ans_tune.__file__).parent
EVERY_PAGE = [vocabulary.PLAIN, TABLE_FORM, STUDY_FORM, DIALOGS] + [
    vocabulary.of_a_study(is_auto=is_auto, is_server=is_server) for is_auto in (0, 1) for is_server in (0, 1)
]
NAMES_A_REMEDY = re.compile(r"(?<![\w-])--[a-z]|`")
ONLY_FOR_OTHER_READERS = ("cli", "card.py", "notes.py", "openapi.py")


def messages():
    """Every sentence in the source that names a remedy, with x for whatever is filled in."""
    for file in PACKAGE.rglob("*.py"):
        if {*file.parts} & {*ONLY_FOR_OTHER_READERS} or not NAMES_A_REMEDY.search(source := file.read_text()):
            continue
        nodes = list(ast.walk(ast.parse(source)))
        skipped = {node.value for node in nodes if isinstance(node, ast.Expr)}
        skipped |= {part for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values}
        for node in nodes:
            if isinstance(node, ast.JoinedStr | ast.Constant) and node not in skipped:
                parts = node.values if isinstance(node, ast.JoinedStr) else [node]
                text = "".join(str(part.value) if isinstance(part, ast.Constant) else "x" for part in parts)
                if NAMES_A_REMEDY.search(text) and re.search(r"\w \w.*[.?]( |$)", text):
                    yield text


def test_no_message_keeps_a_flag_or_a_backtick_or_loses_its_cause():
    found = list(messages())
    assert len(found) > 200
    for message in found:
        cause = re.match(r"[\w ]*", message)[0].strip()
        for page in EVERY_PAGE:
            words = worded(message, page)
            # A study file's own `command` has flags.
            assert not NAMES_A_REMEDY.search(re.sub("“python .*?”", "", words)), (message, words)
            assert words.lstrip().startswith(cause)


@pytest.mark.parametrize(
    ("message", "page", "expected"),
    [
        ("It leaks. Use --drop (`data.drop`).", TABLE_FORM, "It leaks. Use “Leave out”."),
        ("It leaks. Use --drop (`data.drop`).", STUDY_FORM, "It leaks. Use “data.drop”."),
        ("It leaks. Use --drop (`data.drop`).", DIALOGS, "It leaks."),
        ("No. Give --target 'a b' (`data.target`).", STUDY_FORM, "No. Give “data.target: 'a b'”."),
        ("Few. --task regression overrides that.", TABLE_FORM, "Few. “Task: regression” overrides that."),
        ("Bad. Mend them, or give --unreadable empty.", TABLE_FORM, "Bad. Mend them."),
        ("Taken. Give --name, or use `ans-tune stop x`.", DIALOGS, "Taken. Use “Stop”."),
        ("Gone. `ans-tune fork a b` helps. It is safe.", DIALOGS, "Gone. It is safe."),
    ],
)
def test_advice_names_what_the_page_has_or_is_left_out(message, page, expected):
    assert worded(message, page) == expected


@pytest.mark.parametrize(
    "message",
    [
        "t.csv has no column '--name. Or `x`'. Did you mean 'a; --b'?",
        "Trial 3 failed: unrecognized arguments: --seed. See `help`.",
        "Every trial has failed, 2 in all:\n  2 × usage: train.py --name NAME. Try --help.\n$ python train.py --lr 0.1",
    ],
)
def test_a_users_own_words_stay(message):
    assert {worded(message, page) for page in (*EVERY_PAGE, Vocabulary())} == {message}


def test_an_error_crosses_to_another_process_with_its_kind_and_its_facts():
    with pytest.raises(InputError) as taken, about("data"), about("name"):
        raise NameTakenError("Taken.")
    for sent in (taken.value, faults_in([("s.yaml", 2, "Wrong.")]), TooFewForFoldsError("Few.", 1)):
        got = Failure.of(sent).error()
        assert (type(got), str(got), got.key, got.problems) == (
            type(sent),
            str(sent),
            sent.key,
            sent.problems,
        )
    assert taken.value.key == ("name",)
