"""Whatever it is given, the reader returns a usable study or raises InputError."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ans_tune.catalog.settings import SETTINGS
from ans_tune.errors import InputError
from ans_tune.spec.presets import preset_text
from ans_tune.spec.reader import parse_assignments, read_study
from ans_tune.spec.sections import DataSpec, Pruning, Selection
from ans_tune.spec.study import StudySpec

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)

KEYS = [key for section in (StudySpec, DataSpec, Pruning, Selection) for key in section.model_fields]
WORDS = [
    "grid",
    "sgd",
    "depth",
    "digits",
    "auto",
    "accuracy",
    "5m",
    "~",
    "~nobody-here",
    "a\0b",
    "\ud800",
    "",
]
FRAGMENTS = [
    *"[]{},:#\t\n'\"?|>%=~\\",
    *(
        "- ",
        ": ",
        "&a ",
        "*a",
        "<<: ",
        "---\n",
        "!!int ",
        "!!bool ",
        "!!map ",
        "!!seq ",
        "!!set ",
        "!!merge ",
    ),
    *("1e999", "-.inf", ".nan", "0x", "0o9", "_", "2024-13-45", "null", "\\UFFFFFFFF", "\0", "9" * 400),
]

keys = st.sampled_from([*KEYS, *SETTINGS, "low", "high", "log", "step"])
numbers = st.integers(0, 9) | st.floats(0, 1) | st.integers() | st.floats() | st.just(10**400)
scalars = numbers | st.sampled_from([*WORDS, None, True, False])
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys | scalars, inner, max_size=3),
    max_leaves=5,
)
ranges = st.fixed_dictionaries(
    {"low": numbers, "high": numbers}, optional={"step": numbers, "log": st.booleans()}
)
junk = st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=4).map("".join)


def assert_usable_or_refused(read):
    try:
        spec = read()
    except InputError as error:
        assert str(error)
        return
    assert spec.budget() >= 1
    assert all(rung < spec.epochs for rung in spec.rungs)
    stored = json.loads(json.dumps(spec.document(), allow_nan=False))
    assert StudySpec.model_validate(stored) == spec


@seeded
@given(st.dictionaries(st.sampled_from(KEYS) | scalars, values, max_size=2))
def test_any_mapping(document):
    assert_usable_or_refused(lambda: read_study({"data": "digits"} | document))


@seeded
@given(st.dictionaries(st.sampled_from(list(SETTINGS)), ranges | values, max_size=2), st.booleans())
def test_any_space(space, grid):
    document = {"data": "digits", "space": space, "search": "grid" if grid else "tpe"}
    assert_usable_or_refused(lambda: read_study(document))


@seeded
@given(start=st.integers(0, 400), length=st.integers(0, 8), inserted=junk)
def test_any_damage_to_a_file(read, start, length, inserted):
    text = preset_text("ans-grid")
    start %= len(text)
    assert_usable_or_refused(lambda: read(text[:start] + inserted + text[start + length :]))


@seeded
@given(content=st.binary(max_size=40))
def test_any_bytes(read, content):
    assert_usable_or_refused(lambda: read(content))


@seeded
@given(st.lists(keys, min_size=1, max_size=2).map(".".join), junk | scalars.map(str))
def test_any_override(key, value):
    assert_usable_or_refused(
        lambda: read_study({"data": "digits"}, parse_assignments([f"{key}={value}"], "--set"))
    )


@pytest.mark.parametrize("wrap", ["[{}]", "{{<<: [{}]}}"], ids=["lists", "merges"])
def test_an_alias_bomb_is_refused_before_it_is_expanded(refusal, wrap):
    levels = [f"a{n + 1}: &a{n + 1} " + wrap.format(", ".join([f"*a{n}"] * 50)) for n in range(9)]
    bomb = "\n".join(["data: digits", "a0: &a0 {x: 1}", *levels, "search: *a9"])
    assert "with aliases written out" in refusal(bomb)


@pytest.mark.parametrize(
    "line",
    [
        "space: &loop {lr: *loop}",
        "space: " + "- " * 600,
        "space:\n" + "- " * 600 + "x",
        "epochs: 0x" + "f" * 9000,
        "epochs: " + "9" * 9000,
        "epochs: 1e999999999999",
        "pruning: {factor: " + "9" * 99 + "}",
        "time_limit: " + "9" * 90_000 + "x",
        "epochs: !!int ''",
        "epochs: !!bool maybe",
        "space: !!omap [a: 1, a: 2]",
        'name: "\\UFFFFFFFF"',
        'space: {lr: {"\\ud800": 1}}',
        "...\n%YAML 1.3\n---",
    ],
    ids=lambda line: line[:24],
)
def test_extreme_input_gets_a_short_message(refusal, line):
    assert len(refusal(f"data: digits\n{line}\n").partition("mine.yaml")[2]) in range(1, 200)
