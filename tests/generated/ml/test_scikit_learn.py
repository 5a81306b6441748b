"""The spec says little, so the oracles are held against what the converted models themselves predict."""

import numpy as np
import onnx
import pytest
from skl2onnx import to_onnx
from skl2onnx.common.data_types import DictionaryType, FloatTensorType, StringTensorType
from sklearn import ensemble, linear_model, preprocessing, svm, tree
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer

from opverdict.generated.evaluation import evaluate
from opverdict.generated.families import load_families
from opverdict.generated.numbers import leaning
from support.pipelines import TOWNS, amounts, classes, converted, mixed_pipeline, table

load_families()

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]  # scikit-learn is slow to import

X, FRESH = table(90), table(200, seed=1)
FEW = {"n_estimators": 7, "random_state": 0}


def answers(model, *inputs, is_disputed=False):
    opsets = {each.domain: each.version for each in model.opset_import}
    values = {each.name: onnx.numpy_helper.to_array(each) for each in model.graph.initializer}
    values |= {each.name: x for each, x in zip(model.graph.input, inputs, strict=True)}
    with leaning(0):
        found = evaluate(model.graph.node, values, opsets.get("", 18), imports=opsets)
    assert bool(found.disputed) == is_disputed
    assert "ai.onnx.ml" in {node.domain for node in model.graph.node}
    return [found.values[each.name] for each in model.graph.output]


def assert_close(actual, expected):
    np.testing.assert_allclose(np.reshape(actual, np.shape(expected)), expected, rtol=2e-5, atol=2e-5)


def assert_predicts(outputs, labels, chances):
    is_clear = np.ptp(np.sort(chances)[:, -2:], axis=1) > 1e-5
    assert_close([[row[key] for key in sorted(row)] for row in outputs[1]], chances)
    assert outputs[0][is_clear].tolist() == labels[is_clear].tolist()


@pytest.mark.parametrize("names", [[0, 1], ["no", "yes"], [-5, 3, 70], ["a", "b", "c", "d"]], ids=str)
@pytest.mark.parametrize(
    "classifier",
    [
        tree.DecisionTreeClassifier(max_depth=4, random_state=0),
        ensemble.RandomForestClassifier(**FEW),
        ensemble.GradientBoostingClassifier(**FEW),
        linear_model.LogisticRegression(),
        svm.SVC(probability=True, random_state=0),
        svm.SVC(kernel="poly", coef0=0.5, probability=True, random_state=0),
    ],
    ids=lambda each: type(each).__name__,
)
def test_classifiers(classifier, names):
    fitted = classifier.fit(X, np.array(names)[classes(X, len(names))])

    outputs = answers(converted(fitted, X), FRESH)

    assert_predicts(outputs, fitted.predict(FRESH), fitted.predict_proba(FRESH))


@pytest.mark.parametrize("count", [2, 3, 4])
@pytest.mark.parametrize(
    "classifier",
    [
        svm.SVC(kernel="linear"),
        svm.SVC(kernel="sigmoid"),
        svm.LinearSVC(),
        ensemble.GradientBoostingClassifier(**FEW),
    ],
    ids=lambda each: type(each).__name__,
)
def test_raw_scores(classifier, count):
    fitted = classifier.fit(X, classes(X, count))
    options = {"raw_scores": True} | ({"zipmap": False} if not isinstance(fitted, svm.LinearSVC) else {})

    labels, scores = answers(converted(fitted, X, options=options), FRESH)

    assert labels.tolist() == fitted.predict(FRESH).tolist()
    assert_close(scores[:, 1] if count == 2 else scores, fitted.decision_function(FRESH))


@pytest.mark.parametrize(
    ("regressor", "targets"),
    [
        (tree.DecisionTreeRegressor(random_state=0), 1),
        (ensemble.RandomForestRegressor(**FEW), 1),
        (ensemble.ExtraTreesRegressor(**FEW), 3),
        (ensemble.GradientBoostingRegressor(**FEW), 1),
        (linear_model.Ridge(), 1),
        (linear_model.LinearRegression(), 3),
        *((svm.SVR(kernel=kernel, coef0=0.3), 1) for kernel in ("linear", "poly", "rbf", "sigmoid")),
    ],
    ids=lambda each: type(each).__name__,
)
def test_regressors(regressor, targets):
    fitted = regressor.fit(X, np.stack([amounts(X) ** (1 + at) for at in range(targets)], 1).squeeze())

    assert_close(answers(converted(fitted, X), FRESH)[0], fitted.predict(FRESH))


def test_boosting_follows_missing_values():
    gaps, fresh = (np.where(table(len(x), seed=2) > 0.8, np.nan, x) for x in (X, FRESH))
    fitted = ensemble.HistGradientBoostingRegressor(max_iter=7, min_samples_leaf=4).fit(gaps, amounts(X))

    assert_close(answers(converted(fitted, X), fresh)[0], fitted.predict(fresh))


def test_a_one_class_svm():
    fitted = svm.OneClassSVM().fit(X)

    labels, scores = answers(converted(fitted, X), FRESH)

    assert labels.ravel().tolist() == fitted.predict(FRESH).tolist()
    assert_close(scores, fitted.decision_function(FRESH))


WORDS = TOWNS[classes(X, 3)][:, None]


@pytest.mark.parametrize(
    ("transformer", "x"),
    [
        (preprocessing.StandardScaler(), X + 3),
        (preprocessing.RobustScaler(), X),
        (preprocessing.Normalizer("l1"), X),
        (preprocessing.Normalizer("l2"), X),
        (preprocessing.Normalizer("max"), np.abs(X)),
        (SimpleImputer(), np.where(X > 1, np.nan, X)),
        (SimpleImputer(missing_values=0.0, strategy="most_frequent"), np.round(3 * X)),
        (SelectKBest(k=2), X),
        (preprocessing.OneHotEncoder(sparse_output=False), WORDS),
        (preprocessing.OneHotEncoder(sparse_output=False), (2 * X).astype(np.int64)),
        (preprocessing.OrdinalEncoder(), WORDS),
    ],
    ids=lambda each: type(each).__name__,
)
def test_transformers(transformer, x):
    fitted = transformer.fit(x, classes(X, 2))

    assert_close(answers(converted(fitted, x), x)[0], fitted.transform(x))


def test_a_dictionary_becomes_a_row():
    fitted = DictVectorizer(sparse=False).fit([{"b": 1, "a": 2}, {"c": 3}])
    kind = DictionaryType(StringTensorType([1]), FloatTensorType([1]))
    given = {"c": np.float32(7), "a": np.float32(0.5)}

    [row] = answers(to_onnx(fitted, initial_types=[("x", kind)]), given, is_disputed=True)

    assert row.tolist() == fitted.transform([given]).tolist()


@pytest.mark.parametrize(
    "classifier", [ensemble.RandomForestClassifier(**FEW), linear_model.LogisticRegression()]
)
def test_whole_pipelines(classifier):
    model, inputs, predictions = mixed_pipeline(classifier)

    assert_predicts(answers(model, *inputs.values()), *predictions)
