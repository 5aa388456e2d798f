"""Keys whose default a release has changed. A file that leaves one out gets the value that its study has stored.

So the file still counts as unchanged. Leaving out any other key is a change like another, and is refused.
"""

from ans_tune.spec.study import StudySpec


def with_defaults_of(stored: StudySpec, given: StudySpec) -> StudySpec:
    kept: dict[str, object] = {} if "search" in given.model_fields_set else {"search": stored.search}
    if stored.pruning and given.pruning:
        unstated = {"rule", "scheduler"} - given.pruning.model_fields_set
        kept["pruning"] = given.pruning.model_copy(update=stored.pruning.model_dump(include=unstated))
    if stored.versus and given.versus:  # Nor does the same command undo an extension.
        unstated = {"trials", "repeats", "seeds"} - given.versus.model_fields_set
        kept["versus"] = given.versus.model_copy(update=stored.versus.model_dump(include=unstated))
    return given.model_copy(update=kept)
