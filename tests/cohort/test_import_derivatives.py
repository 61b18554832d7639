import pytest

from neurocae.cli.cohort_commands import import_
from neurocae.cohort.importers import import_study
from neurocae.support.errors import UserError
from tests.cohort.studies import adni_image, adnimerge, column, reasons, t1w, tsv, write
from tests.cohort.test_import_caps import t1_linear

ASYM = "space-MNI152NLin2009cAsym"
FOR_MAPS = "preprocess.registration=mni --set preprocess.input=grey_matter"


def preprocessed(root, subject, space=""):
    return t1w(root, subject, name="_".join(filter(None, [space, "desc-preproc_T1w.nii.gz"])))


def cat12(folder, name):
    """The warped T1 and the modulated grey matter, among the other files."""
    prefixes = ("wm", "mwp1", "mwp2", "p0", "y_", "smwp1")
    return [write(folder / f"{prefix}{name}.nii") for prefix in prefixes][:2]


def t1_volume(root, subject, ending="modulated-on"):
    name = f"sub-{subject}_ses-M000_T1w_segm-graymatter_space-Ixi549Space_{ending}_probability"
    return write(root / f"subjects/sub-{subject}/ses-M000/t1/spm/dartel/group-a/{name}.nii.gz")


def paths(imported):
    return column(imported, "path")


def notes(imported):
    return " ".join(imported.notes)


def test_fmriprep_gives_one_space_and_the_labels_of_its_dataset(tmp_path):
    out = tmp_path / "derivatives/fmriprep"
    taken = [str(preprocessed(out, subject, f"{ASYM}_res-2")) for subject in "12"]
    raw = [str(t1w(tmp_path, subject)) for subject in "123"]
    for subject in "123":
        preprocessed(out, subject)
        t1w(out, subject, name=f"{ASYM}_res-2_desc-brain_mask.nii.gz")
        other = preprocessed(out, subject, "space-MNI152NLin6Asym")
    tsv(tmp_path / "participants.tsv", "participant_id,group", "sub-1,AD", "sub-2,CN")
    for imported in (import_study(out), import_study(tmp_path, mni="t1")):
        assert (imported.study, paths(imported)) == ("fMRIPrep", taken)
        assert column(imported) == ["AD", "NC"]
        assert "this visit lacks" in reasons(imported)[other]
        assert "preprocess.registration=mni" in notes(imported)
    whole = import_study(tmp_path)
    assert paths(whole) == raw and "`--mni t1`" in notes(whole)
    with pytest.raises(UserError, match="--mni grey_matter fits no image"):
        import_(out, tmp_path / "cohort.csv", mni="grey_matter")


def test_fmriprep_without_mni_output_is_registered(tmp_path):
    native = preprocessed(tmp_path, "1")
    imported = import_study(tmp_path)
    assert paths(imported) == [str(native)]
    assert "keep the default preprocess.registration" in notes(imported)


def test_caps_gives_t1_images_or_one_kind_of_map(tmp_path):
    maps = [str(t1_volume(tmp_path, subject)) for subject in "123"]
    for subject in "1234":
        t1_volume(tmp_path, subject, "modulated-off")
        t1_volume(tmp_path, subject, "modulated-on_fwhm-8mm")
    assert paths(import_study(tmp_path)) == maps
    linear = [str(t1_linear(tmp_path, subject, "M000")[0]) for subject in "12"]
    assert paths(t1s := import_study(tmp_path)) == linear
    assert "--mni grey_matter" in notes(t1s)
    assert paths(grey := import_study(tmp_path, mni="grey_matter")) == maps
    assert FOR_MAPS in notes(grey)


def test_freesurfers_image_stands_in_unless_mni_space_is_asked_for(tmp_path):
    linear = str(t1_linear(tmp_path, "1", "M000")[0])
    folder = "subjects/sub-2/ses-M000/t1/freesurfer_cross_sectional/sub-2_ses-M000"
    orig = str(write(tmp_path / folder / "mri/orig.mgz"))
    assert paths(mixed := import_study(tmp_path)) == [linear, orig]
    assert "registration=mni" not in notes(mixed)
    assert paths(import_study(tmp_path, mni="t1")) == [linear]


def test_cat12_scans_are_found_by_the_names_behind_their_prefixes(tmp_path):
    images = [cat12(tmp_path / "mri", name) for name in ("s1_m00", "s1_m24", "s2_m00")]
    unlabelled = import_study(tmp_path)
    assert column(unlabelled, "subject") == ["s1_m00", "s1_m24", "s2_m00"]
    assert "both trained and tested on" in notes(unlabelled)
    write(tmp_path / "a.csv", "subject,session,diagnosis", "s1,m00,NC", "s1,m24,AD", "s2,m00,NC")
    for at, mni in enumerate((None, "grey_matter")):
        imported = import_study(tmp_path, mni=mni)
        assert paths(imported) == [str(pair[at]) for pair in images]
        assert (imported.study, column(imported)) == ("CAT12", ["NC", "AD", "NC"])
    assert FOR_MAPS in notes(imported)


@pytest.mark.parametrize(
    ("folder", "name", "subject", "session"),
    [
        ("sub-01/ses-M12/anat", "sub-01_ses-M12_T1w", "sub-01", "M12"),
        ("mri", "rsub-01_ses-M12_T1w", "sub-01", "M12"),
        ("mri", "ADNI_901_S_0007_MR_MPR_Br_20990101123456789_S77_I1", "901_S_0007", "S77"),
        ("mri", "OAS1_9001_MR2", "OAS1_9001", "MR2"),
    ],
)
def test_cat12_keeps_a_studys_ids(tmp_path, folder, name, subject, session):
    cat12(tmp_path / folder, name)
    imported = import_study(tmp_path)
    assert (column(imported, "subject"), column(imported, "session")) == ([subject], [session])


def test_cat12_scans_of_one_name_go_by_their_folders(tmp_path):
    for subject in "ab":
        cat12(tmp_path / subject / "mri", "T1")
    assert column(import_study(tmp_path), "subject") == ["a/T1", "b/T1"]
    write(tmp_path / "labels.csv", "subject,diagnosis", "a,NC", "b,AD")
    assert column(import_study(tmp_path)) == ["NC", "AD"]


def test_raw_scans_come_before_a_tools_output(tmp_path):
    raw, (warped, _) = write(tmp_path / "one/s1.nii"), cat12(tmp_path / "one/mri", "s1")
    with pytest.raises(UserError, match=r"(?s)no table.*CAT12 output"):
        import_study(tmp_path / "one")
    write(tmp_path / "one/labels.csv", "subject,diagnosis", "s1,NC")
    assert paths(import_study(tmp_path / "one")) == [str(raw)]
    assert paths(import_study(tmp_path / "one", mni="t1")) == [str(warped)]

    adni_image(tmp_path / "two", "901_S_0007")
    adnimerge(tmp_path / "two", {"901_S_0007": {0: "CN"}})
    t1_linear(tmp_path / "two/caps", "ADNI901S0007", "M000")
    assert import_study(tmp_path / "two").study == "ADNI"
