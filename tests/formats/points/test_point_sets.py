import json

import numpy as np
import pytest

from shapestudio.core.errors import FileError
from shapestudio.formats.points.files import holds_other_data, read_point_sets, write_particles

POINTS = [[1.5, -2.5, 3.5], [4.25, 5.25, -6.25]]
FCSV = '# Markups fiducial file version = 4.11\n{}1,{},3.5,0,0,0,1,1,1,0,"a, b",,\n2,{},-6.25,0,0,0,1,1,1,0,c,,\n'


def markups(points, **settings):
    return json.dumps({"markups": [{"controlPoints": [{"position": point} for point in points], **settings}]})


def read(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    return read_point_sets(tmp_path / name)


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
    assert read(tmp_path, "a.tps", "LM=2\n-1 -1\n1 -1\n")[0].points[0].tolist() == [-1, -1, 0]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.tps", "LM=2\n1 2\n3 4\nID=one\n\nLM=2\n5 6\n7 8\nID=two\n"),
        ("a.tps", "LM=2\n1 2\n3 4\nIMAGE=C:\\one.jpg\nID=0\nLM=2\n5 6\n7 8\nIMAGE=two.jpg\nID=0\n"),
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
