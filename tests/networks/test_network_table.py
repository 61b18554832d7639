import nibabel as nib
import pandas as pd
import pytest
import torch
from torch.nn import functional

from neurocae.config.network_table import NETWORKS
from neurocae.networks.assembly import NetworkSpec
from neurocae.networks.dense_attention import AttentionBlock
from neurocae.networks.inception_resnet_v2 import _LocalMean
from neurocae.networks.inflation import load_encoder
from neurocae.networks.layers import GaussianDropout
from neurocae.support.hashing import digest
from tests.networks.checkpoints import write_resnetv2_50

OH, RAO = ((120, 160, 120), ("AD", "NC")), ((113, 137, 113), ("AD", "MCI", "NC"))


@pytest.mark.parametrize(
    ("name", "study", "count"),
    [
        ("hosseini", OH, 5_774_214),
        ("korolev", OH, 3_516_322),
        ("rieke", OH, 5_324_546),
        ("resnet50v2", RAO, 50_349_891),
        ("inception_resnet_v2", RAO, 67_483_811),
        ("dense_attention", RAO, 2_337_328),
    ],
)
def test_parameter_counts_are_the_documented_ones(name, study, count):
    with torch.device("meta"):
        network = NetworkSpec(name, study[0], 0, False, study[1]).build()
    assert sum(weights.numel() for weights in network.parameters()) == count


@pytest.mark.parametrize("name", NETWORKS)
def test_any_grid_is_classified_and_the_entry_agrees_with_the_builder(name):
    grid = (21, 1, 9)
    scans, network = torch.rand(2, 1, *grid), NetworkSpec(name, grid, 0, True, RAO[1], 0.05).build()
    assert network(scans).shape == (2, 3)
    entry = NETWORKS[name]
    assert entry.has_autoencoder == bool(network.architecture.decoder)
    assert entry.closed_form == bool(network.architecture.solve)
    assert entry.reads_intensities == hasattr(network.encoder, "tissues")
    assert entry.uses_dropout == any(isinstance(m, GaussianDropout) for m in network.modules())
    if entry.has_autoencoder:
        assert NetworkSpec(name, grid, 0, False).build()(scans).shape == scans.shape


@pytest.mark.parametrize("name", NETWORKS)
def test_a_real_thin_slab_is_classified_at_full_width(name, real_data):
    folder = real_data / "oasis1-slabs"
    voxels = nib.load(folder / pd.read_csv(folder / "cohort.csv")["path"][0]).get_fdata()
    assert voxels.shape == (176, 10, 176)
    network = NetworkSpec(name, voxels.shape, 0, False, OH[1]).build().eval()
    with torch.no_grad():
        scores = network(torch.tensor(voxels / voxels.max()).float()[None, None])
    assert scores.shape == (1, 2)
    assert scores.isfinite().all()


def test_resnet50v2_has_a_place_for_every_weight_of_timms(tmp_path):
    encoder = NetworkSpec("resnet50v2", RAO[0], 0, False, RAO[1]).build().encoder
    load_encoder(encoder, write_resnetv2_50(tmp_path / "2d.safetensors"))
    assert all(weights.any() for weights in encoder.parameters())  # Some start as zeros.


def test_inception_resnet_v2_has_the_names_and_shapes_of_timms_checkpoint():
    with torch.device("meta"):
        encoder = NetworkSpec("inception_resnet_v2", RAO[0], 0, False, RAO[1]).build().encoder
    in_2d = {name: list(tensor.shape[:4]) for name, tensor in encoder.state_dict().items()}
    in_2d["conv2d_1a.conv.weight"][1] = 3
    # Taken from the header of timm/inception_resnet_v2.tf_in1k, without its classifier.
    assert (len(in_2d), digest(in_2d)) == (1304, "1f4f3f3318c636ae1f219e05a8845b0e")


def test_the_local_mean_is_torchs_average_without_the_padding():
    maps = torch.rand(2, 3, 4, 5, 3)
    theirs = functional.avg_pool3d(maps, 3, stride=1, padding=1, count_include_pad=False)
    torch.testing.assert_close(_LocalMean()(maps), theirs)


def test_attention_chooses_what_a_layer_reads():
    block, maps = AttentionBlock(2).eval().requires_grad_(False), torch.randn(1, 2, 3, 3, 3)
    block.attention[2].copy_(torch.tensor([2.0, -1, 0]))
    block.attention[4].copy_(torch.tensor([0, 0, 0, 1.0, 0]))
    third = block.layers[2](2 * maps - block.layers[0](maps))
    torch.testing.assert_close(block(maps), third)
