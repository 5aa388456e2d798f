"""`auto` as scikit-learn's estimators."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from ans_tune.api.models import auto
from ans_tune.catalog.tasks import Task
from ans_tune.errors import InputError, named
from ans_tune.inference.evaluation import Evaluation
from ans_tune.inference.model import Model, load
from ans_tune.sources.in_memory import storable
from ans_tune.sources.saved_index import write_parquet
from ans_tune.tables.frames import as_frame

_TARGET, _WEIGHTS = "(y)", "(sample_weight)"


class _AutoEstimator(BaseEstimator):  # type: ignore[misc]
    _task: ClassVar[Task]

    def __init__(
        self,
        *,
        time: str | float = "1m",
        metric: str | None = None,
        order_by: str | None = None,
        group: str | None = None,
        drop: str | Sequence[str] | None = None,
        categorical: str | Sequence[str] | None = None,
        text: str | Sequence[str] | None = None,
        encoder: str | None = None,
        families: str | Sequence[str] | None = None,
        seed: int = 0,
        workers: int | None = None,
        address: str | None = None,
    ) -> None:
        self.time, self.metric, self.families, self.seed = time, metric, families, seed
        self.order_by, self.group, self.drop, self.categorical = order_by, group, drop, categorical
        self.text, self.encoder, self.workers, self.address = text, encoder, workers, address

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Run `auto` on a table of pandas, polars or Arrow, or on an array, whose columns are named x0, x1 and on."""
        X = _with_names(X)
        frame = _frame(X)
        check_consistent_length(frame, y, sample_weight)
        targets = column_or_1d(y, warn=True)
        if pd.isna(targets).any():
            raise InputError("`y` has empty values. Leave those rows out.")
        labels, learned, arguments = self._labels(targets)
        added = {_TARGET: labels} | ({} if sample_weight is None else {_WEIGHTS: column_or_1d(sample_weight)})
        with tempfile.TemporaryDirectory(prefix="ans-tune-") as scratch:
            data = Path(scratch, "data.parquet")
            table = storable(frame.assign(**added).infer_objects())
            # Parquet refuses a column of both numbers and text.
            table = table.astype(
                {name: "str" for name, kind in table.dtypes.items() if kind == np.dtype(object)}
            )
            write_parquet(table, data)
            model = auto(
                data,
                target=_TARGET,
                task=self._task,
                weights=None if sample_weight is None else _WEIGHTS,
                name=type(self).__name__,
                output=Path(scratch, "model"),
                artifacts=Path(scratch, "artifacts"),
                storage=f"sqlite:///{scratch}/store.db",
                **self.get_params() | arguments,
            )
            self._files = {file.name: file.read_bytes() for file in model.folder.iterdir()}
        for name in ("_opened", "feature_names_in_"):
            self.__dict__.pop(name, None)
        if isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns):
            self.feature_names_in_ = np.asarray(X.columns, object)
        self._columns, self.n_features_in_ = list(frame.columns), frame.shape[1]
        self.__dict__.update(learned)
        return self

    def unfamiliarity(self, X: Any) -> NDArray[np.float64]:
        """For each row, the share of held-out rows that were less unusual."""
        return self._predicted(X, unfamiliar=True)["unfamiliar"].to_numpy(np.float64, copy=True)

    def evaluate(
        self, X: Any, y: Any = None, *, by: str | None = None, against: Self | None = None, **options: Any
    ) -> Evaluation:
        """`Model.evaluate` with its `options`, or without `y` only drift. `against` is another fitted estimator."""
        model, frame = self.model_, self._as_in_training(X)
        if against and not np.array_equal(getattr(self, "classes_", []), getattr(against, "classes_", [])):
            raise InputError(
                "The two estimators were fitted on different classes, so they cannot be compared."
            )
        if y is not None:
            check_consistent_length(frame, y)
            frame = frame.assign(**{_TARGET: self._as_learnt(column_or_1d(y, warn=True))})
        return model.evaluate(frame, by=by, against=against.model_ if against else None, **options)

    @property
    def model_(self) -> Model:
        """The fitted `Model`. Its `folder` is a temporary export, which lasts as long as the estimator."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        if "_opened" not in vars(self):
            folder = tempfile.TemporaryDirectory(prefix="ans-tune-")
            for name, content in self._files.items():
                Path(folder.name, name).write_bytes(content)
            self._opened = load(folder.name), folder
        return self._opened[0]

    def __sklearn_is_fitted__(self) -> bool:
        return "_files" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = (
            tags.non_deterministic
        ) = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the export's files, which later releases read, and no network."""
        return {name: value for name, value in super().__getstate__().items() if name != "_opened"}

    def _labels(self, targets: NDArray[Any]) -> tuple[NDArray[Any], dict[str, Any], dict[str, Any]]:
        """What `auto` is to learn, the attributes that come with it, and the arguments that it changes."""
        return targets, {}, {}

    def _as_learnt(self, targets: NDArray[Any]) -> NDArray[Any]:
        return targets

    def _predicted(self, X: Any, **options: Any) -> pd.DataFrame:
        return self.model_.predict(self._as_in_training(X), **options)

    def _as_in_training(self, X: Any) -> pd.DataFrame:
        X = _with_names(X)
        frame = _frame(X)
        if not (isinstance(X, pd.DataFrame) and hasattr(self, "feature_names_in_")):
            if frame.shape[1] != self.n_features_in_:
                raise InputError(
                    f"X has {frame.shape[1]} features, but {type(self).__name__} is expecting {self.n_features_in_}."
                )
            frame = frame.set_axis(self._columns, axis=1)
        return frame


class AutoClassifier(ClassifierMixin, _AutoEstimator):  # type: ignore[misc]
    """A scikit-learn classifier that runs `auto` in a temporary store, and hands it the keywords `time` ("1m"),
    `metric`, `order_by`, `group`, `drop`, `categorical`, `text`, `encoder`, `families`, `seed`, `workers` and
    `address`.

    Of two classes, `classes_[1]` is the positive one, unless `positive` is given. A `cost` such as "fn=10,fp=1" sets
    the rule by which it predicts. `fit(X, y, sample_weight=None)` takes a table of pandas, polars
    or Arrow, or an array, whose columns are named x0, x1 and so on. `model_` is then the `Model`, whose classes are
    places in `classes_`. `unfamiliarity(X)` and `evaluate(X, y)` give what the `Model` does.
    """

    _task = "classification"
    classes_: NDArray[Any]
    # A pickle of an earlier release lacks these two.
    positive: Any = None
    cost: str | Mapping[str, float] | None = None

    def __init__(
        self,
        *,
        time: str | float = "1m",
        metric: str | None = None,
        positive: Any = None,
        cost: str | Mapping[str, float] | None = None,
        order_by: str | None = None,
        group: str | None = None,
        drop: str | Sequence[str] | None = None,
        categorical: str | Sequence[str] | None = None,
        text: str | Sequence[str] | None = None,
        encoder: str | None = None,
        families: str | Sequence[str] | None = None,
        seed: int = 0,
        workers: int | None = None,
        address: str | None = None,
    ) -> None:
        # scikit-learn reads an estimator's parameters from this signature.
        shared = {name: value for name, value in locals().items() if name not in ("self", "__class__")}
        self.positive, self.cost = shared.pop("positive"), shared.pop("cost")
        super().__init__(**shared)

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's class. With a `cost`, or for `metric="f1"` or `"balanced_accuracy"`, it need not be the most
        probable."""
        places = self._predicted(X)["prediction"].to_numpy(np.intp)
        return self.classes_[places]

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Rows × `classes_`."""
        return self._predicted(X)[[f"p_{place}" for place in self.model_.classes]].to_numpy(
            np.float64, copy=True
        )

    def abstains(self, X: Any, error: float = 0.05) -> NDArray[np.bool_]:
        """The rows to leave unanswered, so that at most this share of the others are predicted wrongly."""
        return self._predicted(X, abstain=error)["abstain"].to_numpy(np.bool_, copy=True)

    def _as_learnt(self, targets: NDArray[Any]) -> NDArray[Any]:
        """Places in `classes_`. Any other label is spelt so that it cannot pass for one."""
        places = pd.Index(self.classes_).get_indexer(targets)
        unseen = np.where(pd.isna(targets), "", [f"unseen {label}" for label in targets])
        return np.where(places >= 0, places.astype(str), unseen)

    def _labels(self, targets: NDArray[Any]) -> tuple[NDArray[Any], dict[str, Any], dict[str, Any]]:
        check_classification_targets(targets)
        classes, places = np.unique(targets, return_inverse=True)
        if self.positive is not None and self.positive not in classes.tolist():
            raise InputError(
                f"`positive` is {self.positive!r:.60}, and `y` has only {named(classes.tolist())}."
            )
        positive = None if self.positive is None else classes.tolist().index(self.positive)
        return places, {"classes_": classes}, {"positive": positive}


class AutoRegressor(RegressorMixin, _AutoEstimator):  # type: ignore[misc]
    """A scikit-learn regressor, like `AutoClassifier` but for `positive`, `cost` and `abstains`."""

    _task = "regression"

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Each row's mean. `model_.predict` also gives intervals."""
        return self._predicted(X)["prediction"].to_numpy(np.float64, copy=True)


def _with_names(X: Any) -> Any:
    """Any table that has names for its columns, as pandas', so that it is not read by position."""
    return X if (frame := as_frame(X)) is None else frame


def _frame(X: Any) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        return X.rename(columns=str)
    values = X.toarray() if hasattr(X, "toarray") else np.asarray(X)
    if values.ndim != 2:
        raise InputError(f"X must be rows × columns, and its shape is {values.shape}. Reshape it.")
    return pd.DataFrame(values).add_prefix("x").infer_objects()
