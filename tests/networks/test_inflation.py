import huggingface_hub
import pytest
import torch
from safetensors.torch import load_file, save_file
from torch.nn import functional

from neurocae.config import load_settings
from neurocae.networks.assembly import NetworkSpec
from neurocae.networks.inflation import inflate, load_encoder
from neurocae.networks.traits import external_input_digests, weights_source
from neurocae.support.errors import UserError
from tests.networks.checkpoints import write_resnetv2_50


@pytest.fixture
def file(tmp_path):
    return write_resnetv2_50(tmp_path / "2d.safetensors", narrower=16)


@pytest.fixture
def encoder():
    return NetworkSpec("resnet50v2", (8, 8, 8), 0, False, ("AD", "NC"), 1 / 16).build().encoder


def test_on_a_volume_constant_in_depth_the_3d_stem_gives_the_2d_stems_output(file, encoder):
    load_encoder(encoder, file)
    picture = torch.rand(2, 1, 21, 18)
    colours = (picture.expand(-1, 3, -1, -1) - 0.5) / 0.5
    flat = functional.conv2d(colours, load_file(file)["stem.conv.weight"], stride=2, padding=3)
    flat = functional.max_pool2d(flat, 3, stride=2, padding=1)
    # At either end of the depth, the kernel reaches into the padding.
    inside = encoder.stem(picture[..., None].expand(-1, -1, -1, -1, 24))[..., 2:-1]
    torch.testing.assert_close(inside, flat[..., None].expand_as(inside))


def test_a_factorised_kernel_stays_in_its_plane():
    kernel, volume = torch.randn(4, 2, 1, 7), torch.randn(1, 2, 5, 9, 3)
    deep = functional.conv3d(volume, inflate(kernel, torch.empty(4, 2, 1, 7, 1)))
    torch.testing.assert_close(deep[..., 1], functional.conv2d(volume[..., 1], kernel))


def test_3d_weights_are_taken_as_they_are(encoder, tmp_path):
    given = {name: torch.rand(weights.shape) for name, weights in encoder.state_dict().items()}
    save_file(given, tmp_path / "3d.safetensors")
    load_encoder(encoder, tmp_path / "3d.safetensors")
    assert all(torch.equal(weights, given[name]) for name, weights in encoder.named_parameters())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"norm.bias": None}, "Missing: norm.bias"),
        ({"stages.4.weight": torch.ones(1)}, "Unknown: stages.4.weight"),
        ({"stem.conv.weight": torch.ones(4, 3, 5, 5)}, "shape: stem.conv.weight"),
        ({"stem.conv.weight": torch.ones(4, 1, 7, 7, 3)}, "shape: stem.conv.weight"),
        ({"norm.bias": torch.full((128,), torch.nan)}, "Not finite: norm.bias"),
    ],
)
def test_weights_that_do_not_fit_are_an_error_and_none_is_loaded(file, encoder, change, message):
    changed = {name: v.clone() for name, v in (load_file(file) | change).items() if v is not None}
    save_file(changed, file)
    before = torch.cat([weights.flatten() for weights in encoder.parameters()])
    with pytest.raises(UserError, match=message):
        load_encoder(encoder, file)
    assert torch.equal(torch.cat([weights.flatten() for weights in encoder.parameters()]), before)


def test_a_file_of_another_format_is_an_error(file, encoder):
    torch.save({}, file)
    with pytest.raises(UserError, match="cannot be read as safetensors"):
        load_encoder(encoder, file)


def test_the_hub_is_asked_only_for_imagenet_and_its_failure_names_the_fix(encoder, monkeypatch):
    def unreachable(repository, name):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", unreachable)
    assert weights_source("resnet50v2", load_settings()) is None
    with pytest.raises(UserError, match=r"timm/resnetv2_50\.a1h_in1k .* name that file"):
        load_encoder(encoder, weights_source("resnet50v2", load_settings(preset="rao")))


def test_keys_follow_the_content_of_the_weights(file):
    settings = load_settings(overrides=[f"weights.resnet50v2={file}"])
    before = external_input_digests("resnet50v2", settings)
    write_resnetv2_50(file, narrower=32)
    assert external_input_digests("resnet50v2", settings) != before
    assert external_input_digests("resnet50v2", load_settings(preset="rao")) not in ([], before)
    assert external_input_digests("icae", settings) == []
    file.unlink()
    with pytest.raises(UserError, match="there is no file"):
        external_input_digests("resnet50v2", settings)


def test_imagenet_weights_for_a_narrowed_network_are_refused_before_any_download():
    with pytest.raises(UserError, match=r"training\.width=1"):
        external_input_digests(
            "resnet50v2", load_settings(preset="rao", overrides=["training.width=0.5"])
        )
