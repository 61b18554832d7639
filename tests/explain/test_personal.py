import pytest
import torch
from torch import nn

from neurocae.explain.methods import personal_map

LEFT, RIGHT, IGNORED = ((slice(x, x + 4), slice(4, 8), slice(4, 8)) for x in (1, 11, 6))


class DarkSpots(nn.Module):
    """Counts dark voxels on both sides alike, through a soft or a hard threshold."""

    def __init__(self, hard):
        super().__init__()
        self.hard = hard

    def forward(self, scans):
        dark = (scans < 0.4).float() if self.hard else torch.sigmoid((0.4 - scans) * 10)
        count = sum(dark[:, 0, *side].sum(dim=(1, 2, 3)) for side in (LEFT, RIGHT))
        return torch.stack([count, torch.zeros_like(count)], dim=1)


@pytest.mark.parametrize("hard", [False, True])
@pytest.mark.parametrize(("ill", "well"), [(LEFT, RIGHT), (RIGHT, LEFT)])
def test_only_a_difference_that_moves_the_score_shows(hard, ill, well):
    control = torch.full((16, 12, 16), 0.7) + torch.linspace(0, 0.1, 16)
    control[..., 12:] = torch.linspace(0, 0.3, 4)
    scan = control.clone()
    scan[ill] = scan[IGNORED] = 0.1
    values = personal_map(
        DarkSpots(hard), scan[None], control, disease=0, control=1, spacing=(1, 1, 1)
    )[0]
    assert values[ill].sum() > 0.6 * values.clamp(min=0).sum() > 0
    assert values[well].sum() < 0.1 * values[ill].sum()
    assert values[IGNORED].sum() < 0.1 * values[ill].sum()
