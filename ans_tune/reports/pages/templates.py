"""Filling the templates in dashboards/. A page holds its styles, its scripts and Plotly itself."""

from types import CodeType
from typing import Any

import jinja2
from jinja2.bccache import Bucket
from plotly.offline import get_plotlyjs

from ans_tune.reports import labels
from ans_tune.reports.figures.models import contender_label
from ans_tune.reports.figures.theme import THEME, asset
from ans_tune.reports.findings import shipped
from ans_tune.spec.setting_table import BUILT_IN_SETTINGS, SettingTable
from ans_tune.spec.shared_paths import shared_path, without_folders


class _CompiledTemplates(jinja2.BytecodeCache):
    """Each page has an environment of its own, for its study's labels, and compiling is most of its cost."""

    def __init__(self) -> None:
        self._code: dict[str, CodeType | None] = {}

    def load_bytecode(self, bucket: Bucket) -> None:
        bucket.code = self._code.get(bucket.key)

    def dump_bytecode(self, bucket: Bucket) -> None:
        self._code[bucket.key] = bucket.code


_COMPILED = _CompiledTemplates()


def render_page(template: str, table: SettingTable = BUILT_IN_SETTINGS, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(asset),
        bytecode_cache=_COMPILED,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        counted=labels.counted,
        listed=labels.listed,
        method_label=labels.method_label,
        metric_title=labels.metric_title,
        spell_score=labels.spell_score,
        metric_words=labels.metric_words,
        setting_label=table.label,
        shortened=labels.shortened,
        shared_path=shared_path,
        without_folders=without_folders,
        spell_params=lambda params: labels.spell_params(params, table),
        spell_value=labels.spell_value,
        worded=values.pop("worded", str),
        thousands="{:,}".format,
    )
    environment.globals.update(
        asset=asset, contender_label=contender_label, plotly_js=get_plotlyjs, theme=THEME, shipped=shipped
    )
    return environment.get_template(template).render(values)
