"""What is over a stated limit is refused in a process with little memory and little CPU time."""

import gzip
import io
import json
import sys
import zipfile

import nibabel as nib
import openpyxl
import pytest

from tests.cohorts import command

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS and /proc")

# Any other exception, MemoryError among them, ends the process, and fails every test here.
CAPPED = """
import json, resource
from pathlib import Path
import openpyxl
from neurocae.cohort.table import read_cohort
from neurocae.config import load_settings
from neurocae.imaging.reading import read_scan
from neurocae.inference.server import BadRequestError, scans_in
from neurocae.support.errors import ScanRejectedError, UserError

readers = {
    ".csv": read_cohort,
    ".xlsx": read_cohort,
    ".yaml": lambda path: load_settings(params=path),
    ".gz": read_scan,
    ".json": lambda path: scans_in(path.read_bytes(), "application/json"),
}
held = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (held + 200 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
said = {}
for path in Path().iterdir():
    try:
        readers[path.suffix](path)
    except (UserError, ScanRejectedError, BadRequestError) as error:
        said[path.name] = str(error)
print(json.dumps(said))
"""
HEADER = b"subject,path,diagnosis\n"
MB = 2**20


def workbook(*, rows=b"", padded="", megabytes=0):
    book, plain, packed = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    book.active.append(HEADER.decode().strip().split(","))
    book.save(plain)
    source = zipfile.ZipFile(plain)
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as target:
        for name in source.namelist():
            with target.open(name, "w") as part:
                part.write(source.read(name).replace(b"</sheetData>", rows + b"</sheetData>"))
                part.writelines([b" " * MB] * megabytes * (name == padded))
    return packed.getvalue()


def scan(side, *, whole):
    header = nib.Nifti1Header()
    header.set_data_shape((side,) * 3)
    header.set_data_dtype("u1")
    header["vox_offset"] = 352
    voxels = gzip.compress(bytes(MB)) * (side**3 // MB) * whole
    return gzip.compress(header.binaryblock + bytes(4)) + voxels


def aliases(shape):
    levels = (f"a{n + 1}: &a{n + 1} {shape.replace('_', f'*a{n}')}" for n in range(40))
    return "\n".join(["a0: &a0 {}", *levels]).encode()


CASES = {
    "bytes.csv": (lambda: HEADER * 3 * MB, "64 MB"),
    "rows.csv": (lambda: HEADER + b"a,a,NC\n" * MB, "100,000 rows"),
    "lines.csv": (lambda: HEADER + b"\n" * 2 * MB, "1,048,576 lines"),
    "columns.csv": (lambda: HEADER + b"," * 20_000, "16,384 columns"),
    "line.csv": (lambda: HEADER + b"," * 30 * MB, "line over the limit"),
    "sheet.xlsx": (lambda: workbook(padded="xl/worksheets/sheet1.xml", megabytes=257), "256 MB"),
    "styles.xlsx": (lambda: workbook(padded="xl/styles.xml", megabytes=33), "32 MB"),
    "far-down.xlsx": (lambda: workbook(rows=b'<row r="999999999999"/>'), "1,048,576 lines"),
    "bytes.yaml": (lambda: b"# comment\n" * MB, "64 KB"),
    "lists.yaml": (lambda: aliases("[_, _]"), "10,000 values"),
    "sections.yaml": (lambda: aliases("{x: _, y: _}"), "10,000 values"),
    "merges.yaml": (lambda: aliases("{<<: [_, _]}"), "10,000 values"),
    "loop.yaml": (lambda: b"cv: &cv {cv: *cv}", "10,000 values"),
    "deep.yaml": (lambda: b"- " * 5000, "nested too deeply"),
    "claim.nii.gz": (lambda: scan(1025, whole=False), "1024³ voxels"),
    "allowed.nii.gz": (lambda: scan(1024, whole=True), "does not fit into memory"),
    "values.json": (lambda: b"[" + b"[]," * 10 * MB + b"[]]", "from 1 to 16 scans"),
}


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("oversized")
    for name, (content, _) in CASES.items():
        (folder / name).write_bytes(content())
    said = json.loads(command(sys.executable, "-c", CAPPED, cwd=folder).stdout)
    for name in CASES:
        (folder / name).unlink()
    return said


@pytest.mark.parametrize("name", CASES)
def test_the_refusal_names_the_limit(refusals, name):
    assert CASES[name][1] in refusals[name]
