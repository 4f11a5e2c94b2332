"""Files as people make them give the same result as clean ones, or a message with the cause."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

IMAGE = (np.arange(60, dtype=np.float32).reshape(1, 3, 4, 5) - 30) / 32
PICTURE = Path(__file__).parents[1] / "data/images/wide.png"


@pytest.fixture
def model(q8c, normal):
    return q8c.graph({"x": [1, 3, 4, 5]}, [("y", "conv2d", "x", "w")], {"w": normal(2, 3, 1, 1)})


def result(q8c, model, data):
    q8c("run", model, "--input", data, "-o", "out.npz")
    return np.load(q8c.folder / "out.npz")["output_0"]


def saved(q8c, array):
    np.save(q8c.folder / "x.npy", array)
    return "x.npy"


@pytest.mark.parametrize(
    "array",
    [
        IMAGE.astype(np.float64),
        IMAGE.astype(np.float16),
        IMAGE.astype(">f4"),
        np.asfortranarray(IMAGE),
        IMAGE[0],
    ],
    ids=["float64", "float16", "big-endian", "fortran", "no batch axis"],
)
def test_an_array_in_another_form(q8c, model, array):
    want = result(q8c, model, saved(q8c, IMAGE))
    assert np.array_equal(result(q8c, model, saved(q8c, array)), want)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", ">u2", "i4", "u4", "u8"])
def test_integers_of_any_width(q8c, dtype):
    inputs = [{"name": "x", "dtype": "int64", "shape": [2]}]
    (q8c.folder / "g.json").write_text(json.dumps({"inputs": inputs, "outputs": ["x"]}))
    values = [0, min(np.iinfo(dtype).max, 2**63 - 1)]
    assert result(q8c, "g.json", saved(q8c, np.array(values, dtype))).tolist() == values
    beyond = saved(q8c, np.array([0, 2**63], "u8"))
    assert "beyond int64" in q8c("run", "g.json", "--input", beyond, "-o", "o.npz", status=1)


def test_a_compressed_npz_with_other_arrays_and_an_odd_name(q8c, model):
    with (q8c.folder / "mes données 1.NPZ").open("wb") as file:
        np.savez_compressed(file, names=["cat"], x=IMAGE, notes=np.array({"a": 1}), label=[3])
    want = result(q8c, model, saved(q8c, IMAGE))
    assert np.array_equal(result(q8c, model, "mes données 1.NPZ"), want)
    assert "no input takes [label, names, notes]" in q8c.stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_json_from_a_windows_editor(q8c, model, encoding):
    def encoded(document):
        mark = "\ufeff" if encoding == "utf-16-be" else ""
        return (mark + json.dumps(document, indent=1).replace("\n", "\r\n")).encode(encoding)

    q8c("compile", model, "--calib", saved(q8c, IMAGE), "-o", "a.q8p")
    model.write_bytes(encoded(json.loads(model.read_text())))
    (q8c.folder / "recipe.json").write_bytes(encoded({"rules": []}))
    q8c("compile", model, "--calib", "x.npy", "--recipe", "recipe.json", "-o", "b.q8p")
    assert np.array_equal(result(q8c, "b.q8p", "x.npy"), result(q8c, "a.q8p", "x.npy"))


@pytest.mark.parametrize("version", ["2_6", "2_14"])
@pytest.mark.parametrize(
    "rename",
    [
        lambda name: "unpacked/" + name,
        lambda name: name.split("/", 1)[-1],
        lambda name: name.replace("/", "\\"),
    ],
    ids=["another folder", "no folder", "backslashes"],
)
def test_an_archive_that_was_zipped_anew(q8c, version, rename):
    original = q8c.archives / f"convnet_torch{version}.pt2"
    with (
        zipfile.ZipFile(original) as old,
        zipfile.ZipFile(q8c.folder / "MODEL.PT2", "w", zipfile.ZIP_DEFLATED) as new,
    ):
        new.writestr(".DS_Store", "finder")
        for name in reversed(old.namelist()):
            new.writestr("__MACOSX/" + name, "resource fork")
            new.writestr(rename(name), old.read(name))
    data = q8c.archives / "convnet.input.npy"
    assert np.array_equal(result(q8c, "MODEL.PT2", data), result(q8c, original, data))


@pytest.mark.parametrize(
    "text",
    [
        b"file,label\r\na.npy,1\r\nb.npy,0\r\n",
        b"sep=;\nfile;label;;\na;1;;\nb;0;;\n;;;\n",
        b"a\t1.0\rb\t0.0",
        "a,1\nb,0\n".encode("utf-16"),
        b",file,label\n0,a.npy,1\n1,b.npy,0\n",
        b"./a.npy,1\nC:\\sets\\data\\b.npy,0\n",
        b"a.npy 1\nb.npy 0\n",
        b'"Class ID","note","file","width"\n"1","a ""cat"",\nasleep","a.npy",9\n0,,b.npy,8\n',
    ],
)
def test_labels_from_a_spreadsheet(q8c, text):
    model = q8c.graph({"x": [1, 2]}, [("y", "linear", "x", "w")], {"w": np.eye(2)})
    q8c("compile", model, "-o", "m.q8p")
    (q8c.folder / "data").mkdir()
    (q8c.folder / "data/.DS_Store").write_text("finder")
    np.save(q8c.folder / "data/a.npy", [[0.0, 1.0]])
    np.save(q8c.folder / "data/b.npy", [[1.0, 0.0]])

    def evaluation(labels):
        (q8c.folder / "l.csv").write_bytes(labels)
        return q8c("eval", "m.q8p", "--reference", model, "--input", "data", "--labels", "l.csv")

    assert evaluation(text) == evaluation(b"a,1\nb,0\n") != evaluation(b"a,0\nb,0\n")


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.moveaxis(IMAGE, 1, -1), "channels last (NHWC)"),
        (np.ones(IMAGE.shape, np.uint8), "raw pixels"),
        (np.ones(IMAGE.shape, np.int64), "raw pixels"),
        (np.full(IMAGE.shape, -1), "save 'x' as floats"),
        (np.concatenate([IMAGE, IMAGE * np.nan, IMAGE]), "call 2 of 3: input 'x' holds a NaN"),
        (np.where(IMAGE > 0, np.nan, IMAGE), "NaN"),
    ],
)
def test_ambiguous_calibration_data_is_refused_with_the_cause(q8c, model, array, cause):
    assert cause in q8c("compile", model, "--calib", saved(q8c, array), "-o", "m.q8p", status=1)


def test_raw_pixels_as_floats_get_a_warning(q8c, model):
    pixels = (IMAGE + 1) * 128
    q8c("compile", model, "--calib", saved(q8c, pixels), "-o", "m.q8p")
    assert "raw pixels" in q8c.stderr
    q8c("compile", model, "--calib", saved(q8c, IMAGE), "--mode", "static", "-o", "m.q8p")
    result(q8c, "m.q8p", "x.npy")
    assert not q8c.stderr
    run = ["run", "m.q8p", "--input", saved(q8c, pixels), "-o", "out.npz"]
    assert "but was calibrated on" in q8c(*run, status=1)


def test_an_infinity_in_calibration_data_gets_a_warning(q8c, model):
    data = saved(q8c, np.where(IMAGE > 0.5, np.inf, IMAGE))
    q8c("compile", model, "--calib", data, "-o", "m.q8p")
    assert "input 'x' held an infinity" in q8c.stderr


def test_data_that_is_left_out_of_a_folder_is_named(q8c, model):
    data = q8c.folder / "data"
    (data / "more").mkdir(parents=True)
    np.save(data / "more/b.npy", IMAGE)
    run = ["run", model, "--input", data, "-o", "out"]
    assert "arrays only in subfolders, such as more/b.npy" in q8c(*run, status=1)
    np.save(data / "a.npy", IMAGE)
    q8c(*run)
    assert "arrays in subfolders are passed over, such as more/b.npy" in q8c.stderr
    (data / "more/b.npy").rename(data / "b.npy")
    shutil.copy(PICTURE, data / "plot1.png")
    q8c(*run)
    assert "its images are passed over, such as plot1.png" in q8c.stderr
    shutil.copy(PICTURE, data / "plot2.png")
    shutil.rmtree(q8c.folder / "out")
    q8c(*run, "--resize", "4x5")
    assert "its arrays are passed over, such as a.npy" in q8c.stderr


def test_files_of_every_kind_that_are_passed_over_are_named(q8c, model):
    data = q8c.folder / "data"
    (data / "more").mkdir(parents=True)
    shutil.copy(PICTURE, data / "a.png")
    for name in ["README.txt", "labels.csv", "Thumbs.db", ".DS_Store", "._a.png"]:
        (data / name).write_text("no data")
    run = ["run", model, "--input", data, "-o", "out", "--resize", "4x5"]
    q8c(*run)
    assert not q8c.stderr
    for name in ["more/b.npy", "scan.dcm", "c.png.gz", ".d.png"]:
        (data / name).write_text("data")
    q8c(*run)
    assert "arrays in subfolders are passed over, such as more/b.npy" in q8c.stderr
    assert "of other kinds are passed over, such as .d.png (3 in all)" in q8c.stderr


def classifier(q8c, classes, folders):
    """Image i is of class i. Gives a function that runs eval."""
    weights = {"w": np.eye(classes, 48)}
    nodes = [("f", "flatten", "x", 1), ("y", "linear", "f", "w")]
    model = q8c.graph({"x": [1, 3, 4, 4]}, nodes, weights)
    for index, name in enumerate(folders):
        pixels = np.zeros((4, 4, 3), np.uint8)
        pixels[index // 4, index % 4, 0] = 255
        (q8c.folder / "data" / name).mkdir(parents=True, exist_ok=True)
        (q8c.folder / "data" / name / "a.ppm").write_bytes(b"P6 4 4 255\n" + pixels.tobytes())
    q8c("compile", model, "--calib", "data", "-o", "m.q8p")

    def accuracy(*flags, status=0):
        evaluate = ["eval", "m.q8p", "--reference", model, "--input", "data", "--json"]
        text = q8c(*evaluate, *flags, status=status)
        return text if status else (json.loads(text).get("accuracy") or {}).get("reference")

    return accuracy


def test_a_stray_folder_among_classes_is_named(q8c):
    accuracy = classifier(q8c, 3, ["cat", "dog", "emu"])
    (q8c.folder / "data/__pycache__").mkdir()
    assert accuracy() == 1
    assert not q8c.stderr
    (q8c.folder / "data/cat/a.ppm").unlink()
    assert accuracy() == 1
    assert "'cat' has no images, but counts as class 0" in q8c.stderr


@pytest.mark.parametrize("prefix", ["", "class_"])
def test_numbered_class_folders_are_ambiguous_unless_a_table_maps_them(q8c, prefix):
    accuracy = classifier(q8c, 12, [f"{prefix}{i}" for i in range(12)])
    ambiguity = f"class 2 is '{prefix}10' by name, as for ImageFolder, but '{prefix}2' by number"
    assert ambiguity in accuracy(status=1)
    target = ["compile", "graph.json", "--calib", "data", "-o", "t.q8p", "--max-drop", 1]
    assert ambiguity in q8c(*target, status=1)
    (q8c.folder / "l.csv").write_text("".join(f"{prefix}{i},{i}\n" for i in range(12)))
    assert accuracy("--labels", "l.csv") == 1
    for i in range(10):
        (q8c.folder / f"data/{prefix}{i}").rename(q8c.folder / f"data/{prefix}0{i}")
    assert accuracy() == 1


@pytest.mark.parametrize(
    ("folders", "cause"),
    [
        (["a", "b"], "which of the model's 3 classes the 2 subfolders are"),
        (["1", "2", "3", "10"], "no score for each subfolder"),
        (["a", "b", "c", "."], "a.ppm lies in no subfolder"),
        (["a"], "only one subfolder"),
    ],
)
def test_subfolders_that_cannot_be_the_classes_give_no_accuracy_and_say_why(q8c, folders, cause):
    assert classifier(q8c, 3, folders)() is None
    assert cause in q8c.stderr
    target = ["compile", "graph.json", "--calib", "data", "-o", "t.q8p", "--max-drop", 1]
    assert cause in q8c(*target, status=1)


def test_labels_that_cannot_be_matched_are_refused_with_the_cause(q8c):
    model = q8c.graph({"x": [1, 2]}, [("y", "relu", "x")])
    q8c("compile", model, "-o", "m.q8p")
    data = q8c.save([{"x": np.ones((1, 2))}])
    evaluate = ["eval", "m.q8p", "--reference", model, "--input", data, "--labels"]
    (q8c.folder / "l.csv").write_text("train/000.npz,0\ntest/000.npz,1\n")
    assert "gives 000.npz a second label" in q8c(*evaluate, "l.csv", status=1)
    np.save(data / "labels.npy", [0])
    assert "lies among the data" in q8c(*evaluate, data / "labels.npy", status=1)
