import numpy as np
import torch
from torch import nn

from neurocae.explain.inspection import feature_maps
from neurocae.explain.shrinkage import flipping_segments


def test_only_the_segment_that_decides_is_found():
    segments = np.arange(64).reshape(4, 4, 4) // 2

    def ill_if_one_voxel_is_dark(scans):
        return torch.stack([0.5 - scans[:, 0, 1, 2, 3], torch.zeros(len(scans))], dim=1)

    found = flipping_segments(ill_if_one_voxel_is_dark, torch.ones(1, 4, 4, 4), segments, target=0)
    np.testing.assert_array_equal(found, segments == segments[1, 2, 3])


def test_feature_maps_are_the_middle_planes_of_the_first_two_convolutions_and_the_last():
    layers = [nn.Conv3d(1, 12, 1), nn.ReLU(inplace=True), *(nn.Conv3d(12, 12, 1) for _ in range(3))]
    scan = torch.randn(1, 4, 5, 6, generator=torch.Generator().manual_seed(0))
    maps = feature_maps(nn.Sequential(*layers), scan, axis=1)
    assert list(maps) == [1, 2, 4]
    np.testing.assert_allclose(maps[1], layers[0](scan).detach()[:10, :, 2], atol=1e-6)
