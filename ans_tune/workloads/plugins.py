"""Imports a study's plugin methods, for their settings, their source files and the rules that they keep."""

from ans_tune.catalog.backbones import is_own
from ans_tune.catalog.methods import is_plugin
from ans_tune.catalog.plugins import to_stored
from ans_tune.jobs import Code, JobTrial, Params
from ans_tune.sources.dataset import DataSummary
from ans_tune.spec.reader import with_declarations
from ans_tune.spec.study import StudySpec
from ans_tune.usercode import importing
from ans_tune.workloads.memory import extreme_settings


def declare_plugins(spec: StudySpec) -> StudySpec:
    """The study, checked against what its plugins declare. A stored one keeps its own, and imports nothing."""
    if not spec.plugin_methods:
        return spec
    importing.use_folder(spec.model_folder or "")
    if spec.is_stored:
        return spec
    from ans_tune.methods.plugins import find_method

    return with_declarations(
        spec, {name: to_stored(find_method(name).settings) for name in spec.plugin_methods}
    )


def code_of(spec: StudySpec, params: Params) -> list[str]:
    """What building one trial's network imports."""
    method = spec.method_of(params)
    return [*[spec.model] * is_own(spec.model), *[method] * is_plugin(method)]


def plugin_code(spec: StudySpec) -> Code:
    if not (own := [name for name in spec.plugin_methods if ":" in name]):
        return ()
    from ans_tune.methods.plugins import find_method

    importing.use_folder(spec.model_folder or "")
    for name in own:
        find_method(name)
    return importing.gather()


def plugin_notices(spec: StudySpec, data: DataSummary) -> list[str]:
    """What the workers would say of each plugin that breaks a rule."""
    if not spec.plugin_methods:
        return []
    from ans_tune.training.fast.plugin_rules import plain_path_notice

    corners = {settings["method"]: settings for settings in extreme_settings(spec.search_space)}
    notices = (
        plain_path_notice([JobTrial(0, corners[name])], tuple(data.shape), data.classes)
        for name in spec.plugin_methods
    )
    return list(filter(None, notices))
