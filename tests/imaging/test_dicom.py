import re
import struct
import tarfile

import numpy as np
import pytest

from neurocae.imaging.reading import read_scan, scan_files
from neurocae.support.errors import ScanRejectedError

MR_IMAGE = "1.2.840.10008.5.1.4.1.1.4"
EXPLICIT_LITTLE_ENDIAN = "1.2.840.10008.1.2.1"
T1 = {"name": "CANARY MPRAGE", "repetition": 2300, "echo": 3}
T2 = {"name": "CANARY t2_tse", "repetition": 4000, "echo": 90}


def element(group, number, kind, value):
    if kind == "US":
        value = struct.pack("<H", value)
    elif kind != "OW":
        value = str(value).encode()
        value += (b"\0" if kind == "UI" else b" ") * (len(value) % 2)
    length = struct.pack("<2xI" if kind == "OW" else "<H", len(value))
    return struct.pack("<HH", group, number) + kind.encode() + length + value


def write_series(
    folder, number, *, name, repetition, echo, slices=16, origin="ORIGINAL", end="", **more
):
    """Axial slices of 8 mm voxels; returns them in RAS order."""
    echo_number = more.get("echo_number", 1)
    seed = more.get("seed", [number, echo_number])
    voxels = np.random.default_rng(seed).integers(1, 999, (16, 18, slices), dtype="<u2")
    folder.mkdir(exist_ok=True)
    for index in range(slices):
        elements = [
            (0x02, 0x0002, "UI", MR_IMAGE),
            (0x02, 0x0010, "UI", EXPLICIT_LITTLE_ENDIAN),
            (0x08, 0x0008, "CS", f"{origin}\\PRIMARY\\{more.get('kind', 'M')}"),
            (0x08, 0x0018, "UI", f"2.25.1.{number}.{echo_number}.{index}"),
            (0x08, 0x0022, "DA", "20100315" if "time" in more else ""),
            (0x08, 0x0032, "TM", more.get("time", "")),
            (0x08, 0x0060, "CS", "MR"),
            (0x08, 0x103E, "LO", name),
            (0x10, 0x0010, "PN", "CANARY^NAME"),
            (0x10, 0x0020, "LO", more.get("patient", "CANARY")),
            (0x18, 0x0023, "CS", more.get("dimensions", "3D")),
            (0x18, 0x0050, "DS", 8),
            (0x18, 0x0080, "DS", repetition),
            (0x18, 0x0081, "DS", echo),
            (0x18, 0x0086, "IS", echo_number),
            (0x20, 0x000D, "UI", "2.25.1"),
            (0x20, 0x000E, "UI", f"2.25.1.{number}"),
            (0x20, 0x0011, "IS", number),
            (0x20, 0x0013, "IS", index + 1),
            (0x20, 0x0032, "DS", f"-60\\-70\\{8 * index}"),
            (0x20, 0x0037, "DS", "1\\0\\0\\0\\1\\0"),
            (0x28, 0x0002, "US", 1),
            (0x28, 0x0010, "US", 18),
            (0x28, 0x0011, "US", 16),
            (0x28, 0x0030, "DS", "8\\8"),
            (0x28, 0x0100, "US", 16),
            (0x28, 0x0101, "US", 12),
            (0x28, 0x0103, "US", 0),
            (0x7FE0, 0x0010, "OW", voxels[:, :, index].T.tobytes()),
        ]
        content = bytes(128) + b"DICM" + b"".join(element(*parts) for parts in elements)
        suffix = f"-e{echo_number}" if echo_number > 1 else end
        (folder / f"{number}-{index:02}{suffix}").write_bytes(content)
    return voxels[::-1, ::-1]  # DICOM's axes point left and back


@pytest.mark.parametrize("end", ["", ".dcm", ".IMA"])
def test_a_folder_or_one_of_its_files_gives_the_series(tmp_path, end):
    voxels = write_series(tmp_path, 1, **T1, end=end)
    files = sorted(tmp_path.iterdir())
    for path in (tmp_path, files[3]):
        np.testing.assert_array_equal(read_scan(path).voxels, voxels)
    assert scan_files(tmp_path) == sorted(scan_files(files[3])) == files


@pytest.mark.parametrize("t1", [T1, {"name": "sag 3D", "repetition": 9, "echo": 4}])
def test_the_t1_is_taken_among_several_series(tmp_path, t1):
    write_series(tmp_path / "a", 1, name="t1 localizer", repetition=8, echo=4, slices=3)
    write_series(tmp_path / "b", 2, **T2)
    voxels = write_series(tmp_path / "b", 3, **t1)
    write_series(tmp_path / "c", 4, **t1, origin="DERIVED")
    (tmp_path / "notes.txt").write_text("not an image")
    np.testing.assert_array_equal(read_scan(tmp_path).voxels, voxels)


def test_two_t1_series_are_listed_without_their_tags_and_a_file_chooses(tmp_path):
    write_series(tmp_path, 1, **T2)
    write_series(tmp_path, 2, **T1)
    voxels = write_series(tmp_path, 3, **T1, slices=17)
    with pytest.raises(ScanRejectedError) as caught:
        read_scan(tmp_path)
    assert "2, 16×18×16 voxels of 8×8×8 mm, from file 17; number 3, 16×18×17" in str(caught.value)
    assert "CANARY" not in str(caught.value)
    np.testing.assert_array_equal(read_scan(tmp_path / "3-05").voxels, voxels)


@pytest.mark.parametrize(
    ("worse", "better"),
    [
        ({"kind": "M\\ND"}, {"kind": "M\\ND\\NORM"}),
        ({"kind": "M\\ND", "time": "101500"}, {"kind": "M\\DIS3D", "time": "101501"}),
        ({"kind": "P"}, {}),
        ({"echo": 5}, {}),
        ({"kind": "M\\FIL"}, {}),
        ({"name": "ORIG Sag BRAVO"}, {"name": "Sag BRAVO"}),
        ({"name": "MP2RAGE_INV1"}, {"name": "MP2RAGE_UNI_Images", "origin": "DERIVED"}),
        ({"name": "MPRAGE post Gd"}, {"name": "MPRAGE pre-contrast"}),
        ({"name": "T1 C-SPINE"}, {}),
        ({"name": "t1_se_tra", "dimensions": "2D"}, {}),
        ({"slices": 13}, {}),
    ],
)
@pytest.mark.parametrize("position", [1, 2])
def test_the_better_of_two_t1_series_is_taken(tmp_path, worse, better, position):
    write_series(tmp_path, 3 - position, **T1 | worse)
    voxels = write_series(tmp_path, position, **T1 | better)
    np.testing.assert_array_equal(read_scan(tmp_path).voxels, voxels)


def test_of_several_echoes_their_rms_is_taken_or_else_the_first(tmp_path):
    echoes = [write_series(tmp_path, 1, **T1 | {"echo": 2 * n}, echo_number=n) for n in (1, 2, 3)]
    np.testing.assert_array_equal(read_scan(tmp_path).voxels, echoes[0])
    rms = write_series(tmp_path, 2, **T1, origin="DERIVED", kind="OTHER\\MEAN")
    np.testing.assert_array_equal(read_scan(tmp_path).voxels, rms)
    np.testing.assert_array_equal(read_scan(tmp_path / "1-04-e2").voxels, echoes[1])


def test_a_series_that_was_exported_twice_is_one(tmp_path):
    for number in (1, 2):
        voxels = write_series(tmp_path, number, **T1, seed=0)
    np.testing.assert_array_equal(read_scan(tmp_path).voxels, voxels)


@pytest.mark.parametrize(
    "second", [{"time": "102200", "kind": "M\\NORM"}, {"patient": "CANARY2", "kind": "M\\NORM"}, {}]
)
def test_two_scans_are_told_apart_by_a_file_of_each(tmp_path, second):
    volumes = [
        write_series(tmp_path, 1, **T1, time="101500", end="CANARY"),
        write_series(tmp_path, 2, **T1, **second, end="CANARY"),
    ]
    with pytest.raises(ScanRejectedError) as caught:
        read_scan(tmp_path)
    assert not re.search("CANARY|NORM|MPRAGE|10:?15", str(caught.value))
    positions = re.findall(r"from file (\d+)", str(caught.value))
    for position, voxels in zip(positions, volumes, strict=True):
        file = sorted(tmp_path.iterdir())[int(position) - 1]
        np.testing.assert_array_equal(read_scan(file).voxels, voxels)


def test_several_series_without_a_t1_are_listed(tmp_path):
    write_series(tmp_path, 1, **T2)
    write_series(tmp_path, 2, **T2)
    with pytest.raises(ScanRejectedError, match=r"none look like a T1.*number 1.*number 2"):
        read_scan(tmp_path)


def test_a_series_with_slices_missing_is_rejected(tmp_path):
    write_series(tmp_path, 1, **T1)
    (tmp_path / "1-07").unlink()
    with pytest.raises(ScanRejectedError, match="unevenly spaced"):
        read_scan(tmp_path)


def test_a_folder_without_dicom_is_rejected(tmp_path):
    (tmp_path / "a.dcm").write_text("not an image")
    with pytest.raises(ScanRejectedError, match="No readable DICOM"):
        read_scan(tmp_path)


def test_a_real_series_registers_and_no_tag_comes_along(real_data, tmp_path, run, capfd):
    with tarfile.open(real_data / "dicom" / "thick-slices-supine.tar.xz") as archive:
        archive.extractall(tmp_path / "in", filter="data")
    before = sorted((tmp_path / "in").rglob("*"))
    result = run(tmp_path / "in")
    assert result.reason == ""
    assert sorted((tmp_path / "in").rglob("*")) == before

    result.transform.save(tmp_path / "transform")
    written = (tmp_path / "transform").read_bytes() + repr((result, capfd.readouterr())).encode()
    written += result.transform.to_native(result.volume).header.binaryblock
    for text in (b"CANARY", b"19010203", b"TE=", b"Time="):
        assert text not in written
