"""configs/table.lua: any table trains, as a clean one does, and infer answers for new rows."""

import csv
import datetime
import gzip
import io
import json

import numpy as np
import pytest
from conftest import ROOT
from ranks import mpirun, needs_mpi
from record_files import tfrecords
from runs import arrays, assert_same_run, checkpoints, metrics
from sklearn.datasets import make_regression
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.metrics import mean_absolute_error, mean_squared_error, r2_score, roc_auc_score

CONFIG = ROOT / "configs/table.lua"
QUICK = ("STEPS=20", "WIDTH=8", "batch.size=16", "eval/batch.size=7")


def homes(count=60, seed=0):
    """None is a missing value. The first prices are ambiguous once their thousands are marked."""
    random = np.random.default_rng(seed)
    rows = []
    for i in range(count):
        area, town = round(random.uniform(20, 200), 1), ["Köln", "Bern, BE", 'The "Hague"'][random.integers(3)]
        rows.append(
            {
                "floor area": None if i % 11 == 3 else area,
                "price": int(random.integers(1000, 900_000 if i < 20 else 3_000_000)),
                "town": None if i % 13 == 5 else town,
                "built": datetime.date(1990 + i % 30, 1 + i % 12, 1 + i // 3 % 28),
                "kind": "villa" if area > 110 else "flat",
            }
        )
    return rows


def as_csv(rows, show=str, missing="", header=None, **dialect):
    text = io.StringIO()
    writer = csv.writer(text, **{"lineterminator": "\n", **dialect})
    writer.writerow(header or rows[0])
    writer.writerows([missing if value is None else show(value) for value in row.values()] for row in rows)
    return text.getvalue()


def as_tfrecord(rows):
    def stored(value):
        return value if isinstance(value, int | float) else str(value).encode()

    return tfrecords({name: stored(value) for name, value in row.items() if value is not None} for row in rows)


def american(value):
    if isinstance(value, datetime.date):
        return f"{value.month}/{value.day}/{value.year}"
    return value if isinstance(value, str) else f"{value:,}"


def german(value):
    if isinstance(value, datetime.date):
        return value.strftime("%d.%m.%Y")
    return value if isinstance(value, str) else f"{value:,}".translate(str.maketrans(",.", ".,"))


def train(gimlet, content, *args, run="run", label="kind", status=0):
    gimlet.write("t.csv", content)
    arguments = ("TABLE=t.csv", f"LABEL={label}", "train.threads=1", *QUICK, *args)
    return gimlet("train", CONFIG, *arguments, "-o", run, status=status).stderr


def weights(run):
    return {name: array.tobytes() for name, array in arrays(checkpoints(run)[-1]).items() if "params" in name}


def schema(run):
    table = json.loads(arrays(checkpoints(run)[-1])["data/spec"].item())["columns"][-1]["table"]
    return {column["name"]: column for column in [*table["columns"], table["label"]]}


HOMES = homes()
CLEAN = as_csv(HOMES)
SAVED = {
    "german": as_csv(HOMES, german, delimiter=";", lineterminator="\r\n").encode("cp1252"),
    "american": as_csv(HOMES, american, "#N/A").encode("utf-8-sig"),
    "unicode text": as_csv(HOMES, delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "bars": as_csv(HOMES, lambda value: f" {value} ", "NULL", delimiter="|", lineterminator="\r"),
    "sep": "sep=;\n" + as_csv(HOMES, missing="-", delimiter=";", quoting=csv.QUOTE_ALL),
    "titles": "Homes, sold\nkind,,,,\n\n" + CLEAN.replace("flat\n", "flat\n,,,,\n\n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "names": as_csv(HOMES, missing="NA", header=[" Floor_Area", "PRICE ", "Town", "Built", "Kind"]),
    "spellings": as_csv(HOMES[:30]) + as_csv(HOMES[30:]).replace("Köln", "KO\u0308LN").replace("villa", "Villa"),
    "order": as_csv([dict(reversed(row.items())) for row in HOMES]),
    "joined": as_csv(HOMES[:25]) + "\ufeff" + as_csv(HOMES[25:]),
    "notes": as_csv([row | {"note": f"seen on\nday {i}, at last"} for i, row in enumerate(HOMES)]),
    "gzip": gzip.compress(CLEAN.encode()),
    "tfrecord": as_tfrecord(HOMES),
}


def test_a_table_as_people_save_it_gives_the_same_weights_and_answers(gimlet):
    train(gimlet, CLEAN, run="clean")
    answers = gimlet("infer", "clean", "--input", "t.csv", "--json").stdout
    assert len(set(answers.splitlines())) == len(HOMES)
    for name, content in SAVED.items():
        train(gimlet, content, run=name)
        assert weights(gimlet.folder / name) == weights(gimlet.folder / "clean"), name
        assert metrics(gimlet.folder / name) == metrics(gimlet.folder / "clean"), name
        assert gimlet("infer", "clean", "--input", "t.csv", "--json").stdout == answers, name


def test_patterns_formats_and_given_names_mix(gimlet):
    train(gimlet, CLEAN, run="clean")
    gimlet.write("part-1", as_csv(HOMES[:20]).split("\n", 1)[1])
    gimlet.write("part-2", as_tfrecord(HOMES[20:]))
    train(gimlet, "", "TABLE=part-*", 'tabular.names=["floor area",price,town,built,kind]')
    assert weights(gimlet.folder / "run") == weights(gimlet.folder / "clean")


def test_it_says_what_it_found_and_takes_corrections(gimlet):
    rows = [
        row | {"no": i, "key": f"k{i}", "note": f"a b c {i}", "land": "x", "void": None, "zip": 8000 + i % 3}
        for i, row in enumerate(HOMES)
    ]
    rows[7]["kind"] = rows[9]["kind"] = None
    told = train(gimlet, "Homes\n" + as_csv(rows) + ",,\n")
    for part in (
        "1 line above the header, 1 empty row",
        "2 rows are left out for want of a label",
        "the label kind has 2 classes: flat, villa",
        "built (dates), zip\n",
        "no (an identifier), key (an identifier), note (free text), land (constant), void (empty)",
    ):
        assert part in told
    train(gimlet, as_csv(rows), "tabular.categories=[ZIP]", "tabular.numbers=[no]", "tabular.ignore=[town]", run="b")
    kinds = {name: column["kind"] for name, column in schema(gimlet.folder / "b").items()}
    assert {name for name in kinds if kinds[name] == "category"} == {"zip", "kind"}
    assert "no" in kinds
    assert "town" not in kinds


def test_a_fifth_from_all_over_is_held_out_and_lends_no_statistics(gimlet):
    # The bits of the sum of x tell which rows it is over.
    rows = [{"x": float(2**i), "kind": "abcd"[i // 10]} for i in range(40)]
    assert "32 rows to train on, and 8 held out" in train(gimlet, as_csv(rows))
    trained = round(schema(gimlet.folder / "run")["x"]["mean"] * 32)
    assert [(trained >> i & 31).bit_count() for i in range(0, 40, 5)] == [4] * 8
    gimlet.write("held.csv", as_csv([row for i, row in enumerate(rows) if not trained >> i & 1]))
    assert gimlet.json("eval", "run", "EVAL=held.csv") == gimlet.json("eval", "run")
    train(gimlet, as_csv(rows), "train.seed=5", run="other")
    assert schema(gimlet.folder / "other") == schema(gimlet.folder / "run")


def test_common_categories_outlast_a_flood_of_rare_ones(gimlet):
    rows = [{"c": f"r{i}" if i % 2 else "early" if i < 9000 else "late", "kind": i % 3} for i in range(20000)]
    train(gimlet, as_csv(rows), "tabular.max_categories=5")
    assert schema(gimlet.folder / "run")["c"]["categories"] == ["late", "early"]


def with_line(number, line, text=CLEAN):
    lines = text.splitlines()
    lines[number - 1] = line
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (with_line(9, "50,soon,Köln,2001-01-01,flat"), "line 9, column 2: 'price': 'soon' is not a number"),
        (with_line(9, "50,7,Köln,2001-02-30,flat"), "line 9, column 4: 'built': '2001-02-30' is not a date"),
        (with_line(9, '"50,5",7,Köln,2001-01-01,flat'), "line 9, column 1: 'floor area': '50,5' has a decimal comma"),
        (with_line(9, "50,7,Bern, BE,2001-01-01,"), "line 9, column 6: the row has 6 cells, but the header names 5"),
        (with_line(9, "Total,7"), "line 9, column 3: the row has 2 cells"),
        (with_line(9, "50,1e99,Köln,2001-01-01,flat"), "'1e99' is too large"),
        (with_line(1, "town,price,town,built,kind"), "columns 1 and 3 are both named 'town'"),
        ("x;kind\n" + "1,234;a\n2,345;b\n" * 5, "'x': '1,234' is ambiguous: it is 1234 with tabular.decimal=point"),
        ("x;kind\n" + "1.234;a\n2.345;b\n" * 5, "'1.234' is ambiguous"),
        ("x,kind\n" + "01/02/2024,a\n03/04/2024,b\n" * 5, "is ambiguous; set tabular.dates"),
        ("x,kind\n", "has no rows"),
        ("x,kind\n1,a\n2,a\n", "the label 'kind' is 'a' in every row"),
        ("x,kind\n" + "1,a\n1,b\n" * 5, "has no column to learn from"),
        (as_tfrecord([*HOMES, HOMES[0] | {"price": "soon"}]), "record 61 at byte"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "tfrecord",
)
def test_a_fault_has_its_place_and_cause(gimlet, content, message):
    assert message in train(gimlet, content, status=1)


def test_units_and_a_row_of_totals_get_warnings(gimlet):
    told = train(gimlet, as_csv([row | {"price": f"{row['price']} CHF"} for row in HOMES]))
    assert "CHF' is read as a word; if the column holds numbers, take their units off" in told
    told = train(gimlet, "g,y\n" + "a,1.5\nb,2.5\nb,3\n" * 3 + "Total,21\n", label="y", run="sums")
    assert "line 11: this counts as a row; if it sums up the others, delete it" in told


def test_numbers_that_would_be_left_out_as_identifiers_get_a_warning(gimlet):
    signed = [row | {"price": f"{row['price']}.5{'-' * (i % 2)}"} for i, row in enumerate(HOMES)]
    assert "5-' is not a number, so the column is left out, though 30 of" in train(gimlet, as_csv(signed), "EVAL=t.csv")


def test_a_column_that_tells_the_model_nothing_gets_a_warning(gimlet):
    train(gimlet, CLEAN)
    assert "can use no cell" not in gimlet("infer", "run", input=CLEAN).stderr
    told = gimlet("infer", "run", "--quiet", input=as_csv([row | {"town": 1, "price": None} for row in HOMES])).stderr
    assert "'town': training had other categories" in told and "'price': it is empty" in told


def test_parameters_settle_what_is_ambiguous(gimlet):
    content = "x;day;kind\n" + "1,250;01/02/1970;a\n1,750;03/02/1970;b\nsoon;02/02/1970;a\n" * 5
    means = {("comma", "day_first"): (1.5, 32), ("point", "month_first"): (1500, 31)}
    for (mark, order), wanted in means.items():
        settings = (f"tabular.decimal={mark}", f"tabular.dates={order}", "tabular.missing=[soon]", "EVAL=t.csv")
        train(gimlet, content, *settings, run=mark)
        found = schema(gimlet.folder / mark)
        assert (found["x"]["mean"], found["day"]["mean"]) == pytest.approx(wanted)


def test_infer_takes_those_parameters_too(gimlet):
    train(gimlet, CLEAN)
    row = "floor area;price;town;built\n50;{};Köln;2001-01-01\n"
    assert "'2.500' is ambiguous" in gimlet.error("infer", "run", input=row.format("2.500"), status=1)
    settled = gimlet("infer", "run", "--json", "tabular.decimal=comma", input=row.format("2.500"))
    assert settled.stdout == gimlet("infer", "run", "--json", input=row.format("2500")).stdout
    assert "give the columns' names" in gimlet.error("infer", "run", input=CLEAN.split("\n", 1)[1], status=1)


def test_early_stopping_wants_errors_to_fall(gimlet):
    rows = as_csv([{"x": row["price"], "y": row["price"] / 7} for row in HOMES])
    hook = "train.hooks=[early_stopping{metric='rmse',evaluations=1}]"
    train(gimlet, rows, hook, "train.eval_every=5", "EVAL=t.csv", label="y")
    assert [line["step"] for line in metrics(gimlet.folder / "run", "eval")] == [5, 10, 15, 20]


def test_misspelt_names_get_the_nearest(gimlet):
    assert "has no column 'knid'; did you mean 'kind'?" in train(gimlet, "Homes\n" + CLEAN, label="knid", status=2)
    assert "did you mean 'town'?" in train(gimlet, CLEAN, "tabular.ignore=[twon]", status=2)
    gimlet.write("e.csv", with_line(4, "50,7,Köln,2001-01-01,vila"))
    told = train(gimlet, CLEAN, "EVAL=e.csv", status=1)
    assert "line 4, column 5: 'kind': the model was not trained on a class 'vila'; did you mean 'villa'?" in told


def test_infer_agrees_with_evaluation_and_matches_columns_by_name(gimlet):
    train(gimlet, CLEAN, "EVAL=t.csv")
    scores = metrics(gimlet.folder / "run", "eval")[-1]
    (gimlet.folder / "t.csv").unlink()
    unlabelled = [{"other": 1} | {name: row[name] for name in sorted(row) if name != "kind"} for row in HOMES]
    names = gimlet("infer", "run", input=as_csv(unlabelled, delimiter="\t")).stdout.splitlines()
    assert np.mean([name == row["kind"] for name, row in zip(names, HOMES, strict=True)]) == pytest.approx(
        scores["accuracy"]
    )
    answers = [json.loads(line) for line in gimlet("infer", "run", "--json", input=CLEAN).stdout.splitlines()]
    assert [answer["name"] for answer in answers] == names
    villas = [answer["probabilities"][1] for answer in answers]
    assert roc_auc_score([row["kind"] == "villa" for row in HOMES], villas) == pytest.approx(scores["auc"])

    result = gimlet("infer", "run", "--json", input=as_csv([HOMES[0] | {"town": t} for t in ("Köln", "KÖLN", "Rome")]))
    known, shouted, unknown = result.stdout.splitlines()
    assert known == shouted != unknown
    assert "count as unknown: 1 in town" in result.stderr

    lacking = [{name.replace("price", "prize"): value for name, value in row.items()} for row in HOMES]
    for content in (as_csv(lacking), as_tfrecord(lacking)):
        result = gimlet("infer", "run", "--input", gimlet.write("new", content), status=1)
        assert "has no column 'price'; did you mean 'prize'?" in result.stderr
        assert result.stdout == ""


def test_infer_answers_each_row_as_it_comes(gimlet):
    train(gimlet, CLEAN)
    header, *lines = CLEAN.splitlines(keepends=True)
    with gimlet.start("infer", "run", stdin=-1) as process:
        process.stdin.write(header)
        for line in lines[:3]:
            print(line, end="", file=process.stdin, flush=True)
            assert process.stdout.readline() in ("flat\n", "villa\n")
        assert process.communicate()[0] == ""


@pytest.mark.parametrize("kept", ["price", "town"])
def test_numbers_alone_or_categories_alone_will_do(gimlet, kept):
    train(gimlet, as_csv([{kept: row[kept], "kind": row["kind"]} for row in HOMES]))
    assert len(gimlet("infer", "run", input=as_csv([{kept: HOMES[0][kept]}, {kept: "NA"}])).stdout.splitlines()) == 2


def test_regression_is_in_the_labels_units_and_beats_a_linear_model(gimlet):
    random = np.random.default_rng(0)
    x, group = random.normal(size=(900, 3)), random.integers(3, size=900)
    y = 5e4 + 1e3 * (2 * x[:, 0] + x[:, 1] * x[:, 2] + group + random.normal(0, 0.3, 900))
    rows = [{"a": a, "b": b, "c": c, "g": "pqr"[g], "y": v} for (a, b, c), g, v in zip(x, group, y, strict=True)]
    gimlet.write("t.csv", as_csv(rows[:600]))
    gimlet.write("e.csv", as_csv(rows[600:]))
    settings = ("TABLE=t.csv", "EVAL=e.csv", "LABEL=y", "STEPS=500", "WIDTH=32", "train.threads=1")
    scores = gimlet.json("train", CONFIG, *settings, "-o", "run")["eval"]
    predicted = [float(line) for line in gimlet("infer", "run", "--input", "e.csv").stdout.splitlines()]
    assert scores["rmse"] == pytest.approx(mean_squared_error(y[600:], predicted) ** 0.5, rel=1e-4)
    assert scores["mae"] == pytest.approx(mean_absolute_error(y[600:], predicted), rel=1e-4)
    assert scores["r2"] == pytest.approx(r2_score(y[600:], predicted), rel=1e-4)
    features = np.column_stack([x, np.eye(3)[group]])
    linear = LinearRegression().fit(features[:600], y[:600]).predict(features[600:])
    assert scores["rmse"] < 0.5 * mean_squared_error(y[600:], linear) ** 0.5


def test_a_warm_start_keeps_its_columns_unless_told_otherwise(gimlet):
    train(gimlet, CLEAN)
    other, start = as_csv(homes(seed=1)), "warm_start.from=run"
    assert "by the columns of the model" in train(gimlet, other, start, run="kept")
    train(gimlet, other, start, "warm_start.new_vocabularies=[target]", run="anew")
    train(gimlet, other, run="cold")
    first, kept, anew, cold = (schema(gimlet.folder / run) for run in ("run", "kept", "anew", "cold"))
    assert first == kept != anew == cold
    refusal = train(gimlet, other, start, run="wrong", label="town", status=2)
    assert "the model reads 'town' to predict 'kind', so that cannot be the label" in refusal


def test_a_small_noisy_table_does_about_as_well_as_ridge_regression(gimlet):
    x, y = make_regression(1200, 12, n_informative=12, noise=200, random_state=0)
    rows = [{f"x{i}": value for i, value in enumerate(row)} | {"y": label} for row, label in zip(x, y, strict=True)]
    gimlet.write("t.csv", as_csv(rows[:250]))
    gimlet.write("e.csv", as_csv(rows[250:]))
    settings = ("TABLE=t.csv", "EVAL=e.csv", "LABEL=y", "STEPS=800", "WIDTH=64", "train.threads=1")
    ridge = RidgeCV(np.logspace(-1, 3, 9)).fit(x[:250], y[:250]).score(x[250:], y[250:])
    assert gimlet.json("train", CONFIG, *settings)["eval"]["r2"] > ridge - 0.04


@pytest.mark.parametrize("label", ["kind", "price"])
def test_the_penalty_is_the_squared_weights_over_the_rows(gimlet, label):
    settings = ("table_model.l2_weight=3", "train.steps=1", "train.optimizer=sgd{lr=0}", "train.accumulate=2")
    train(gimlet, CLEAN, *settings, label=label)
    stored = arrays(checkpoints(gimlet.folder / "run")[-1])
    squares = sum((array**2).sum() for name, array in stored.items() if "params" in name and array.ndim == 2)
    logged = metrics(gimlet.folder / "run", "train")[0]
    noise = 16 * (logged["loss"] + 0.04) if label == "price" else 1
    assert logged["penalty"] == pytest.approx(3 * noise * squares / 1048, rel=1e-5)


def test_it_resumes_to_the_same_bits_and_only_with_the_same_columns(gimlet):
    train(gimlet, CLEAN, run="whole")
    train(gimlet, CLEAN, "--stop-at", "7")
    assert "reads its columns otherwise" in train(gimlet, as_csv(homes(seed=1)), "--allow-changes", status=2)
    train(gimlet, CLEAN)
    assert_same_run(gimlet.folder / "run", gimlet.folder / "whole")


@needs_mpi
@pytest.mark.parametrize(("label", "model"), [("kind", 1), ("price", 2)])
def test_ranks_follow_one_rank(gimlet, label, model):
    settings = ("train.log_every=1", "embedding_tables.split_above=2")
    train(gimlet, CLEAN, *settings, label=label)
    arguments = ("TABLE=t.csv", f"LABEL={label}", "train.threads=1", *QUICK, *settings, f"mesh.model={model}")
    mpirun(gimlet, 2 * model, "train", CONFIG, *arguments, "-o", "many")
    for got, wanted in zip(metrics(gimlet.folder / "many"), metrics(gimlet.folder / "run"), strict=True):
        assert got.pop("split") == wanted.pop("split")
        assert got == pytest.approx(wanted, rel=1e-3)


@pytest.mark.full_size
def test_adult_is_learnt_and_scores_the_same_as_a_tfrecord(gimlet, sample_data):
    files = (f"TABLE={sample_data('adult/adult_train.csv')}", f"EVAL={sample_data('adult/adult_test.csv')}")
    scores = gimlet.json("train", CONFIG, *files, "LABEL=income", "train.threads=1", "-o", "run")["eval"]
    assert scores["accuracy"] >= 0.85
    assert gimlet.json("eval", "run", f"EVAL={sample_data('tfrecord/adult_test.recordio.gz')}")["eval"] == scores


@pytest.mark.parametrize(
    ("name", "label", "least"),
    [
        ("penguins/penguins.csv", "species", 0.95),
        ("penguins/penguins_raw.csv", "species", 0.95),
        ("tfrecord/penguin-*.tfrecord.gz", "species", 0.95),
        ("criteo-csv/train.tiny.csv", "label", 0.6),
        ("criteo-csv/criteo_sample.txt", "label", 0.6),
        ("tfrecord/criteo_sample.*.tfrecords", "label", 0.6),
    ],
)
def test_public_tables_train(gimlet, sample_data, name, label, least):
    folder, files = name.split("/")
    settings = (f"TABLE={sample_data(folder)}/{files}", f"LABEL={label}", "STEPS=100", "WIDTH=16", "train.threads=1")
    assert gimlet.json("train", CONFIG, *settings)["eval"]["accuracy"] >= least
