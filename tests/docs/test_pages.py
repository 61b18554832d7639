"""Every page of the manual against the product: links, settings and command lines."""

import re
import shutil

import pytest

from neurocae.config import Settings, load_settings
from neurocae.config.listing import refresh_page
from neurocae.config.loading import flatten
from pipelines.platform import Platform
from tests.docs.manual import CHECKOUT, PAGES, Page
from tests.docs.parsers import parse

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

# No test types these as the manual does. tests/infra and tests/pipelines come as near as they can.
NEED_A_CLUSTER = (
    "kubectl ",
    "docker ",
    "infra/create-secrets ",
    "python -m pipelines submit ",
    "python -m pipelines schedule ",
)
CLUSTER_PAGES = ("docs/kubernetes.md", "docs/pipelines.md")
# The shell's own words, and others' programs whose options are not ours to check.
NOT_OURS = {".", "cd", "export", "for", "base64", "curl", "git", "pip", "python", "python3", "wait"}
NOT_OURS |= {"sbatch"}  # test_question.py runs that script.


@each_page
def test_every_command_is_accepted_by_its_parser_or_is_named_as_another_kind(page):
    for words in page.example_commands():
        print(line := " ".join(words))
        if line.startswith(NEED_A_CLUSTER):
            assert page.name in CLUSTER_PAGES, "only those pages say that they need a cluster"
        ours = parse(words) or (CHECKOUT / words[0]).is_file()
        assert ours or words[0] in NOT_OURS or line.startswith(NEED_A_CLUSTER)


@each_page
def test_commands_and_options_in_sentences_exist(page):
    for span in page.spans():
        if span.startswith(("--set ", "--preset ")):
            launcher = "python -m pipelines local" if page.name in CLUSTER_PAGES else "neurocae run"
            span = f"{launcher} {span}"
        if re.match(r"\w+ ", span) and span.count("'") % 2 == 0:
            for words in page.commands(span):
                print(*words)
                parse(words, whole=False)


@each_page
def test_the_settings_that_it_names_exist(page, tmp_path):
    keys = {key for schema in (Settings, Platform) for key, _ in flatten(schema().model_dump())}
    sections = "|".join({key.partition(".")[0] for key in keys if "." in key})
    # Not a file such as saliency.json, nor a metric such as cv.auc.value.
    dotted = re.compile(
        rf"((?:{sections})\.(?!(?:csv|html|json|md|png|py|svg|yaml)\b)\w+)(?:[=:].*)?"
    )
    assert {found[1] for span in page.spans() if (found := dotted.fullmatch(span))} <= keys
    for block in page.blocks("yaml"):
        (tmp_path / "params.yaml").write_text(block)
        load_settings(params=tmp_path / "params.yaml")


@each_page
def test_links_and_anchors_resolve(page):
    for link in page.links():
        if "://" not in link:
            name, _, anchor = link.partition("#")
            target = (page.path.parent / name).resolve() if name else page.path
            assert target.exists(), link
            assert not anchor or anchor in Page(str(target)).anchors(), link


def test_the_readme_lists_every_page_and_every_picture_is_shown():
    assert {page.name for page in PAGES[1:]} <= set(PAGES[0].links())
    shown = {link.rpartition("/")[2] for page in PAGES for link in page.links()}
    assert {file.name for file in (CHECKOUT / "docs/images").iterdir()} <= shown


def test_the_page_of_settings_is_up_to_date(tmp_path):
    page = CHECKOUT / "docs/settings.md"
    refresh_page(copy := tmp_path / shutil.copy(page, tmp_path))
    assert page.read_bytes() == copy.read_bytes(), "run `make generated`"
    assert {key for key, _ in flatten(Settings().model_dump())} <= set(Page(str(copy)).spans())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("neurocae train cohort.csv", "no command train"),
        ("neurocae run cohort.csv --out out --folds 3", "No such option"),
        ("neurocae run cohort.csv --out out --preset huge", "no preset"),
        ("neurocae demo && neurocae demo --set cv.fold=3", "no setting cv.fold"),
        ("python -m pipelines local train --repository x --set gpu.count=-1", "cannot be -1"),
        ("python -m pipelines schedule retrain --repository x --cron '0 25 * * *'", "hour"),
        ("python -m benchmarks.training --voxels 3", "has no --voxels"),
        ("dvc exp run --set-param transfer.epoch=0", "no setting"),
        ("dvc reproduce", "parser error"),
        ("make tests-infra", "No rule"),
    ],
)
@pytest.mark.parametrize("whole", [True, False])
def test_a_stale_command_would_be_caught(line, message, whole):
    with pytest.raises(Exception, match=message):
        for words in PAGES[0].commands(line):
            parse(words, whole=whole)
