import json

import numpy as np
import openpyxl
import pytest

from shapestudio.core.ambiguity import AmbiguityError, ReadOptions
from shapestudio.core.errors import FileError
from shapestudio.formats.points.files import holds_other_data, read_point_sets, write_particles

POINTS = [[1.5, -2.5, 3.5], [4.25, 5.25, -6.25]]
FCSV = '# Markups fiducial file version = 4.11\n{}1,{},3.5,0,0,0,1,1,1,0,"a, b",,\n2,{},-6.25,0,0,0,1,1,1,0,c,,\n'
MORPHOLOGIKA = (
    "[Individuals]\n2\n[landmarks]\n2\n[dimensions]\n2\n[names]\none\ntwo\n"
    "[rawpoints]\n'#1\n1 2\n3 4\n\n'#2\n5 6\n7 8\n[wireframe]\n1 2\n"
)


def markups(points, **settings):
    return json.dumps({"markups": [{"controlPoints": [{"position": point} for point in points], **settings}]})


def read(tmp_path, name, text, **options):
    (tmp_path / name).write_bytes(text.encode())
    return read_point_sets(tmp_path / name, ReadOptions(**options))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.particles", "1.5 -2.5 3.5 \n4.25 5.25 -6.25 \n"),
        ("a.PARTICLES", "1.5 -2.5 3.5\r\n\r\n4.25\t5.25 -6.25"),
        ("a.fcsv", FCSV.format("", "1.5,-2.5", "4.25,5.25")),
        ("a.fcsv", FCSV.format("# CoordinateSystem = 1\n", "1.5,-2.5", "4.25,5.25")),
        ("a.fcsv", FCSV.format("# CoordinateSystem = 0\n", "-1.5,2.5", "-4.25,-5.25")),
        ("a.fcsv", FCSV.format("# CoordinateSystem = RAS\n", "-1.5,2.5", "-4.25,-5.25")),
        ("a.fcsv", "# columns = label,x,y,z,sel,vis\na,-1.5,2.5,3.5,1,1\nb,-4.25,-5.25,-6.25,1,1\n"),
        ("a.mrk.json", markups(POINTS)),
        ("a.mrk.json", markups((np.array(POINTS) * [-1, -1, 1]).tolist(), coordinateSystem="RAS")),
        ("a.mrk.json", markups((np.array(POINTS) * 1000).tolist(), coordinateUnits=["um", "UCUM", "micrometer"])),
        ("a.json", json.dumps([{"id": str(n), "coordinates": point} for n, point in enumerate(POINTS)])),
        ("a.tps", "lm3=1\n3 -5 7\nCurves=1\nPOINTS=1\n8,5 10,5 -12,5\nscale=0,5\n"),
        ("a.fcsv", "# version = 2\n# columns = label,x,y,z,sel,vis\na,-1.5,2.5,3.5,1,1\nb,-4.25,-5.25,-6.25,1,1\n"),
        ("a.fcsv", FCSV.format("", "1.5,-2.5", "4.25,5.25").replace(",,", ",left; tip,,2,0")),
        ("a.pts", "Version 1.0\n2\nS000  1.5e+000 -2.5e+000 3.5e+000\nS001  4.25 5.25 -6.25\n"),
        ("a.pts", "version: 1\nn_points: 2\n{\n1.5 -2.5 3.5\n4.25 5.25 -6.25\n}\n"),
        ("a.pts", "1.5 -2.5 3.5\n4.25 5.25 -6.25\n"),
        ("a.csv", "1.5,-2.5,3.5\n4.25,5.25,-6.25\n"),
        ("a.csv", "1,5;-2,5;3,5\n4,25;5,25;-6,25\n"),
        ("a.csv", ",0,1,2\n0,1.5,-2.5,3.5\n1,4.25,5.25,-6.25\n"),
        ("a.csv", "0,1,2\n1.5,-2.5,3.5\n4.25,5.25,-6.25\n"),
        ("a.csv", "Femur\nZ;Name;X;Y\n3,5;a;1,5;-2,5\n-6,25;b;4,25;5,25\n"),
        ("a.csv", "label,x,y,z\n,cm,cm,cm\na,0.15,-0.25,0.35\nb,0.425,0.525,-0.625\nTotal,1,1,1\n"),
        ("a.csv", "label,r,a,s,defined\na,-1.5,2.5,3.5,1\nb,-4.25,-5.25,-6.25,1\n"),
        ("a.tsv", "id\tx2\ty2\tz2\tx1\ty1\tz1\ns\t4.25\t5.25\t-6.25\t1.5\t-2.5\t3.5\n"),
    ],
)
def test_every_layout_gives_the_same_points_in_lps(tmp_path, name, text):
    (specimen,) = read(tmp_path, name, text)
    assert specimen.points == pytest.approx(np.array(POINTS))


def test_quoted_labels_and_missing_points(tmp_path):
    assert read(tmp_path, "a.fcsv", FCSV.format("", "1,2", "4,5"))[0].labels == ("a, b", "c")
    text = json.dumps({"markups": [{"controlPoints": [{"position": "", "positionStatus": "undefined"}]}]})
    assert np.isnan(read(tmp_path, "a.mrk.json", text)[0].points).all()
    assert np.isnan(read(tmp_path, "a.tps", "LM=2\n-1 -1\n3 4\n")[0].points[0]).all()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.tps", "LM=2\n1 2\n3 4\nID=one\n\nLM=2\n5 6\n7 8\nID=two\n"),
        ("a.tps", "LM=2\n1 2\n3 4\nIMAGE=C:\\one.jpg\nID=0\nLM=2\n5 6\n7 8\nIMAGE=two.jpg\nID=0\n"),
        ("a.tps", "LM=2\n1 2\n3 4\nIMAGE=one.jpg\nID=1\nLM=2\n5 6\n7 8\nIMAGE=two.jpg\nID=4\n"),
        ("a.tps", "LM=2\n1 2\n3 4\nIMAGE=IMG_1.jpg\nID=one\nLM=2\n5 6\n7 8\nIMAGE=IMG_2.jpg\nID=two\n"),
        ("a.txt", MORPHOLOGIKA),
        ("a.csv", "No,Sample,x1,y1,x2,y2\n1,one,1,2,3,4\n2,two,5,6,7,8\n"),
        ("a.csv", ",size,Skull,x1,y1,x2,y2\n1,2.5,one,1,2,3,4\n2,3.5,two,5,6,7,8\n"),
        ("a.csv", "Subject ID,landmark,x,y\none,a,1,2\none,b,3,4\ntwo,a,5,6\ntwo,b,7,8\n"),
        ("a.csv", "Schädel,sex,LM,x,y\none,f,1,1,2\none,f,2,3,4\ntwo,f,1,5,6\ntwo,f,2,7,8\n"),
        ("a.csv", "sex,specimen_no,Marke,x,y\nf,one,a,1,2\nf,one,b,3,4\nm,two,a,5,6\nm,two,b,7,8\n"),
        ("a.csv", "Name,x,y\none,1,2\none,3,4\ntwo,5,6\ntwo,7,8\n"),
        ("a.csv", "specimen,x1,y1,x2,y2\none,1,2,3,4\ntwo,5,6,7,8\n"),
        ("a.csv", "subject,landmark,x,y\none,a,1,2\ntwo,a,5,6\none,b,3,4\ntwo,b,7,8\n"),
    ],
)
def test_many_flat_specimens_in_one_file(tmp_path, name, text):
    found = {specimen.name: specimen.points.tolist() for specimen in read(tmp_path, name, text)}
    assert found == {"one": [[1, 2, 0], [3, 4, 0]], "two": [[5, 6, 0], [7, 8, 0]]}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.particles", "1.25 2.25 3.25\n4.25 5.2", "line 2: is cut short"),
        ("a.particles", "1.25 2.25 3.25\n4.25 5.25 6", "line 2: seems cut short"),
        ("a.tps", "LM=3\n1 2\n3 4\n", "2 points where 3"),
        ("a.tps", "LM=1\n1 2\nCURVES=2\nPOINTS=1\n3 4\n", "cut short"),
        ("a.tps", "LM=1\n1 2\nSCALE=2\nLM=1\n1 2\n", "line 4.*no SCALE"),
        ("a.tps", "some notes\n", "not a TPS"),
        ("a.fcsv", FCSV.format("# CoordinateSystem = 2\n", "1,2", "3,4"), "coordinate system"),
        ("a.fcsv", FCSV.format("", "1,2", "3,4")[:-22], "cut short"),
        ("a.mrk.json", markups(POINTS)[:-5], "cut short"),
        ("a.mrk.json", markups([]), "no points"),
        ("a.json", '[{"coordinates": [1, 2, 3, 4]}]', "three numbers"),
        ("a.json", '[{"coordinates": [1]}]', "three numbers"),
        ("a.pts", "Version 1.0\n3\nS000 1 2 3\nS001 4 5 6\n", "2 points where 3"),
        ("a.txt", MORPHOLOGIKA.replace("7 8\n", ""), "3 points for 2 individuals"),
        ("a.csv", "label,x,y\na,1,2\nb,3,4\na,5,6\nb,7,8\n", "repeats every name"),
        ("a.csv", "subject,x,y\ns1,1,2\n,3,4\ns2,5,6\n,7,8\n", "line 3.*under subject is empty"),
        ("a.csv", "x,y,z\n1,2,3\n4,5", "line 3: is cut short"),
        ("a.csv", "x,y,z\n1,5,2,5,3,5\n", "6 cells"),
        ("a.csv", "1,2,3\n4,5,6\n7,8", "line 3"),
    ],
)
def test_a_damaged_file_is_refused_with_the_cause(tmp_path, name, text, cause):
    with pytest.raises(FileError, match=cause):
        read(tmp_path, name, text)
    assert not holds_other_data(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.csv", "subject,age,bmi\ns1,49,29.5\ns2,50,30\n"), ("a.csv", "s1,left\ns2,right\n"), ("a.json", '{"a": 1}')],
)
def test_other_tables_are_not_taken_for_points(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert holds_other_data(tmp_path / name)


def test_particles_come_back_exactly(tmp_path):
    points = np.random.default_rng(0).normal(size=(20, 3)) * 1e-5
    write_particles(tmp_path / "a.particles", points)
    assert np.array_equal(read_point_sets(tmp_path / "a.particles")[0].points, points)


def missing(specimens):
    return [np.flatnonzero(np.isnan(specimen.points[:, 0])).tolist() for specimen in specimens]


def test_points_that_slicer_has_not_placed_are_missing(tmp_path):
    rows = "".join(f"{status},0,0,0,0,0,0,1,1,1,0,p{status},,,{status},0\n" for status in range(4))
    assert missing(read(tmp_path, "a.fcsv", "# Markups fiducial file version = 5.6\n" + rows)) == [[0, 1, 3]]
    marks = [{"position": [1, 2, 3]}, {"position": "", "positionStatus": "preview"}]
    assert missing(read(tmp_path, "a.mrk.json", json.dumps({"markups": [{"controlPoints": marks}]}))) == [[1]]


@pytest.mark.parametrize("point", ["-999,-999,-999", "9999,9999,9999", "1.5,-9999,2", "NA,NA,NA", ",,"])
def test_a_stand_in_is_a_missing_point_whatever_the_unit(tmp_path, point):
    text = f"label,x (cm),y (cm),z (cm)\na,1.5,2,3\nb,{point}\nc,-4,5,6\n"
    assert missing(read(tmp_path, "a.csv", text)) == [[1]]


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("a.tps", "LM=3\n5 -2\n-1 -1\n7 8\n", "-1"),
        ("a.tps", "LM=3\n5 1200\n999 999\n7 8\n", "999"),
        ("a.csv", "x,y,z\n1.5,-2.5,3\n-99,-99,-99\n4,5,6\n", "-99"),
        ("a.csv", "x,y,z\n91,92,93\n0,0,0\n94,95,96\n91,95,93\n94,92,96\n", "0"),
    ],
)
def test_a_point_that_may_be_a_stand_in_is_asked_about(tmp_path, name, text, value):
    with pytest.raises(AmbiguityError, match=f"point 2 of specimen a is given as {value} ") as caught:
        read(tmp_path, name, text)
    outcomes = [missing(read(tmp_path, name, text, missing=(each.value,))) for each in caught.value.interpretations]
    assert outcomes == [[[1]], [[]]]


@pytest.mark.parametrize("text", ["999,412\n1200,800\n30,40\n", "0,0\n1,0\n0.5,0.7\n", "-1,-1\n1,-1\n1,1\n-1,1\n"])
def test_ordinary_coordinates_raise_no_question(tmp_path, text):
    assert missing(read(tmp_path, "a.csv", text)) == [[]]


@pytest.mark.parametrize(
    "text",
    [
        "Museum,Field,x1,y1,x2,y2\nA,one,1,2,3,4\nB,two,5,6,7,8\n",
        "Museum,Field,label,x,y\nA,one,a,1,2\nA,one,b,3,4\nB,two,a,5,6\nB,two,b,7,8\n",
        "Field,x,y\none,1,2\none,3,4\ntwo,5,6\ntwo,7,8\n",
    ],
)
def test_columns_that_may_each_name_the_specimens_are_asked_about(tmp_path, text):
    with pytest.raises(AmbiguityError, match="--subject-column Field"):
        read(tmp_path, "a.csv", text)
    assert not holds_other_data(tmp_path / "a.csv")
    assert [each.name for each in read(tmp_path, "a.csv", text, subject_column="field")] == ["one", "two"]


def test_individual_and_side_name_a_specimen_together(tmp_path):
    rows = (f"{who},{side},{label},1,2\n" for who in ("m1", "m2") for side in "LR" for label in "ab")
    specimens = read(tmp_path, "a.csv", "individual,side,label,x,y\n" + "".join(rows))
    assert [each.name for each in specimens] == ["m1_L", "m1_R", "m2_L", "m2_R"]


def test_the_stated_frame_applies_only_where_the_file_has_none(tmp_path):
    assert read(tmp_path, "a.csv", "x,y,z\n1,2,3\n", point_frame="RAS")[0].points.tolist() == [[-1, -2, 3]]
    assert read(tmp_path, "a.mrk.json", markups(POINTS), point_frame="RAS")[0].points.tolist() == POINTS


def test_a_workbook_with_a_sheet_for_each_specimen(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Digitised in May"])
    for name in ("one", "two"):
        sheet = book.create_sheet(name)
        for row in [["label", "x", "y", "z"], ["a", *POINTS[0]], ["b", *POINTS[1]]]:
            sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    found = {each.name: each.points.tolist() for each in read_point_sets(tmp_path / "a.xlsx")}
    assert found == {"one": POINTS, "two": POINTS}
