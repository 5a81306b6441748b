"""Models that scikit-learn has fitted and skl2onnx has converted."""

import numpy as np
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

TOWNS = np.array(["Oslo", "Lima", "Pune"], object)


def table(rows, seed=0):
    return np.random.RandomState(seed).normal(size=(rows, 4)).astype(np.float32)


def amounts(x):
    return x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2]) + x[:, 3]


def classes(x, count):
    return np.digitize(amounts(x), np.quantile(amounts(x), np.arange(1, count) / count))


def converted(fitted, x, **options):
    return to_onnx(fitted, x[:1], target_opset={"": 18, "ai.onnx.ml": 3}, **options)


def mixed_pipeline(classifier):
    """Of numbers with gaps, and strings. Gives the model, some inputs and its predictions."""
    x = table(120)
    labels = np.array(["secret low", "secret mid", "secret high"])[classes(x, 3)]
    words = np.stack([TOWNS[classes(x, 3)[::-1]], np.where(x[:, 0] > 0, "yes", "no").astype(object)], 1)
    x[::7, 1] = np.nan
    rows = np.hstack([x.astype(object), words])
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = ColumnTransformer([("numbers", numbers, [0, 1, 2, 3]), ("words", OneHotEncoder(), [4, 5])])
    fitted = make_pipeline(columns, classifier).fit(rows, labels)
    types = [("numbers", FloatTensorType([None, 4])), ("words", StringTensorType([None, 2]))]
    model = to_onnx(fitted, initial_types=types, target_opset={"": 18, "ai.onnx.ml": 3})
    return model, {"numbers": x, "words": words}, (fitted.predict(rows), fitted.predict_proba(rows))
