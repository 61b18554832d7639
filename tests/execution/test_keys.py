"""The keys of scans and fits, and a model's `preprocessing_code`, change when results would."""

import ast
import shutil
import sys
from dataclasses import replace
from importlib import metadata

import pytest
from pydantic import create_model

from neurocae.config import Preprocess, Settings, load_settings, migration
from neurocae.config.loading import flatten
from neurocae.config.network_table import NETWORKS, NetworkEntry
from neurocae.config.schema import Section
from neurocae.execution import fold_fits
from neurocae.execution.job import Job
from neurocae.preprocessing.cache_filling import scan_key
from neurocae.support import code_version
from neurocae.support.code_version import preprocessing_digest
from tests.imports import imported_by

SCANS, FITS = {"scan", "model"}, {"nae", "cae", "rieke"}


def forget():
    for name in ("code_digest", "result_digest", "library_version", "environment_digest", "_graph"):
        getattr(code_version, name).cache_clear()


def keys():
    forget()
    fits = {name: fold_fits.keyed(Job("finetune", "", model=name), []).key for name in FITS}
    return fits | {"scan": scan_key(["md5"], "", Preprocess()), "model": preprocessing_digest()}


@pytest.fixture
def changed():
    """Gives the names of the keys that have changed since the test began."""
    before = keys()
    yield lambda: {name for name, key in keys().items() if key != before[name]}
    forget()


@pytest.fixture
def package(changed, tmp_path, monkeypatch):
    """A copy in another place, as in a wheel or in an MLflow model."""
    no_bytecode = shutil.ignore_patterns("__pycache__")
    copy = shutil.copytree(code_version.PACKAGE, tmp_path / "neurocae", ignore=no_bytecode)
    monkeypatch.setattr(code_version, "PACKAGE", copy)
    return copy


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))


def change_every_function(file):
    tree = ast.parse(file.read_text())
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            node.body.insert(0, ast.parse("changed = 1").body[0])
    file.write_text(ast.unparse(tree))


def test_wording_layout_new_settings_a_new_network_and_other_code(package, changed, monkeypatch):
    edit(
        package / "config/schema.py",
        "class Promotion(Section):",
        "class Promotion(Section):\n    patience: int = 3",
    )
    edit(package / "config/network_table.py", "NETWORKS = {", 'NETWORKS = {"new": NEW,')
    edit(package / "config/network_table.py", "a four-stage", "a reworded")
    monkeypatch.setitem(NETWORKS, "new", NetworkEntry("new:build", "a new network"))
    monkeypatch.setitem(NETWORKS, "rieke", replace(NETWORKS["rieke"], title="", colour="red"))
    (package / "networks/new.py").write_text("def build(spec): ...")
    for name in ("report/curves", "config/loading", "support/files", "networks/korolev"):
        change_every_function(package / f"{name}.py")
    for file in [*package.glob("imaging/*.py"), *package.glob("training/*.py")]:
        # Without its comments, and laid out anew.
        code = ast.unparse(ast.parse(file.read_text()))
        file.write_text(f'"""Reworded."""\n{code}\ndef unused():\n    return 1\n')
    assert changed() == set()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("imaging/affine", SCANS),
        ("imaging/overlay", {"scan"}),
        ("training/loop", FITS),
        ("networks/assembly", FITS),
        ("networks/rieke", {"rieke"}),
        ("networks/decoder", {"cae"}),
        ("networks/hosseini", set()),
        ("networks/tcae", set()),
    ],
)
def test_code_changes_the_keys_that_it_affects(package, changed, name, expected):
    change_every_function(package / f"{name}.py")
    assert changed() == expected


def test_an_entry_changes_only_its_own_networks_key(changed, monkeypatch):
    monkeypatch.setitem(NETWORKS, "cae", replace(NETWORKS["cae"], learning_rate_multiplier=0.5))
    assert changed() == {"cae"}


def test_a_size_that_the_table_holds_changes_the_key_of_the_network_that_uses_it(package, changed):
    edit(package / "config/network_table.py", "NAE_COMPONENTS = 8", "NAE_COMPONENTS = 9")
    assert changed() == {"nae"}


def test_no_code_of_a_fit_spells_out_a_networks_name():
    """Keys leave out whatever stands under such a name. It belongs in the network's entry."""
    for folder in ("networks", "training", "execution", "steps"):
        for file in (code_version.PACKAGE / folder).glob("*.py"):
            for node in ast.walk(ast.parse(file.read_bytes())):
                assert not (isinstance(node, ast.Constant) and node.value in NETWORKS), file


def install(monkeypatch, library, suffix):
    def version(name):
        return metadata.version(name).partition("+")[0] + (suffix if name == library else "")

    monkeypatch.setattr(code_version, "version", version)


@pytest.mark.parametrize(
    ("library", "expected"),
    [
        ("SimpleITK", SCANS),
        ("dcm2niix", SCANS),
        ("nilearn", SCANS),
        ("numpy", SCANS | FITS),
        ("scipy", SCANS | FITS),
        ("nibabel", SCANS | FITS),
        ("mlflow", set()),
        ("matplotlib", set()),
        ("pillow", set()),
    ],
)
def test_a_library_changes_the_keys_that_it_affects(changed, monkeypatch, library, expected):
    install(monkeypatch, library, ".post1")
    assert changed() == expected


def test_a_release_of_torch_counts_and_its_build_does_not(changed, monkeypatch):
    plan = code_version.environment_digest()
    install(monkeypatch, "torch", "+cpu")
    assert changed() == set() and code_version.environment_digest() == plan
    install(monkeypatch, "torch", ".post1")
    assert changed() >= FITS and code_version.environment_digest() != plan


def test_the_version_of_every_imported_library_is_found():
    modules = {name for file in code_version.PACKAGE.rglob("*.py") for name in imported_by(file)}
    libraries = modules - sys.stdlib_module_names - {"neurocae"}
    unknown = [library for library in libraries if not code_version.library_version(library)]
    assert not unknown, "Enter them under DISTRIBUTIONS in support/code_version.py."


def test_a_new_section_counts_for_a_fit_until_it_is_listed(monkeypatch):
    harmonise = create_model("Harmonise", __base__=Section, by=(str, "none"))
    newer = create_model("Newer", __base__=Settings, harmonise=(harmonise, harmonise()))

    def of(settings):
        return fold_fits._fit_settings(settings, "finetune")

    assert of(newer(harmonise={"by": "site"})) != of(newer())
    monkeypatch.setitem(migration.ADDED, "harmonise.by", "none")
    assert of(newer(harmonise={"by": "site"})) != of(newer()) == of(Settings())
    unrelated = ["saliency.scans=1", "transfer.epochs=1", "models=cae,icae", "name=other"]
    assert of(load_settings(overrides=unrelated)) == of(Settings())


def test_what_is_left_out_of_a_fits_key_exists():
    plain = Settings().model_dump()
    assert set(fold_fits._NOT_IN_A_FIT) <= {*plain, *dict(flatten(plain))}
