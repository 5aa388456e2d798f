"""Fits a peer on FOLDER/train.csv and writes FOLDER/predicted.csv, with the columns that `ans-tune predict` gives.

    python tabular.py PEER FOLDER classification|regression SECONDS CORES

It prints the seconds that reading and fitting took, without its imports, and the models that were fitted.
"""

import sys
import time
from pathlib import Path

import pandas as pd
from autogluon.tabular import TabularPredictor
from catboost import CatBoostClassifier, CatBoostRegressor


def autogluon(train: pd.DataFrame, classes: bool, folder: Path, **fitting: float):
    target = train.columns[-1]
    kind = "regression" if not classes else "binary" if train[target].nunique() == 2 else "multiclass"
    metric = "log_loss" if classes else "root_mean_squared_error"
    model = TabularPredictor(target, kind, metric, path=folder / "autogluon", verbosity=0).fit(
        train, **fitting
    )
    return model.predict_proba if classes else model.predict, model.model_names()


def catboost(train: pd.DataFrame, classes: bool):
    inputs = train.iloc[:, :-1]
    blanks = dict.fromkeys(inputs.select_dtypes("object"), "")  # CatBoost refuses an empty category.
    kind = CatBoostClassifier if classes else CatBoostRegressor
    model = kind(cat_features=list(blanks), verbose=0, allow_writing_files=False)
    model.fit(inputs.fillna(blanks), train.iloc[:, -1])
    if classes:
        return lambda rows: pd.DataFrame(model.predict_proba(rows.fillna(blanks)), columns=model.classes_)
    return lambda rows: model.predict(rows.fillna(blanks))


def main(peer: str, folder: Path, classes: bool, seconds: float, cores: int) -> None:
    started = time.perf_counter()
    train = pd.read_csv(folder / "train.csv")
    if peer == "catboost":
        predict, fitted = catboost(train, classes), [peer]
    else:
        bagging = {"num_bag_folds": 5} if peer == "autogluon-bagged" else {}
        predict, fitted = autogluon(train, classes, folder, time_limit=seconds, num_cpus=cores, **bagging)
    print(time.perf_counter() - started, *fitted)
    predicted = predict(pd.read_csv(folder / "test.csv"))
    frame = predicted.add_prefix("p_") if classes else pd.DataFrame({"prediction": predicted})
    frame.to_csv(folder / "predicted.csv", index=False)


if __name__ == "__main__":
    main(
        sys.argv[1], Path(sys.argv[2]), sys.argv[3] == "classification", float(sys.argv[4]), int(sys.argv[5])
    )
