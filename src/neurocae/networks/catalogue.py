"""The table of network names."""

from collections.abc import Sequence

from neurocae.networks.architecture import Architecture
from neurocae.networks.cae import CAE
from neurocae.networks.dense_attention import DENSE_ATTENTION
from neurocae.networks.hosseini import HOSSEINI
from neurocae.networks.icae import ICAE
from neurocae.networks.inception_resnet_v2 import inception_resnet_v2
from neurocae.networks.korolev import korolev
from neurocae.networks.monai_networks import DENSENET121, RESNET18
from neurocae.networks.nae import nae
from neurocae.networks.own import own_architecture
from neurocae.networks.own_source import is_own
from neurocae.networks.resnet50v2 import resnet50v2
from neurocae.networks.rieke import RIEKE
from neurocae.networks.tcae import tcae
from neurocae.networks.traits import follows_width_setting
from neurocae.support.errors import UserError

_OF_ONE_WIDTH = {
    "cae": CAE,
    "icae": ICAE,
    "hosseini": HOSSEINI,
    "rieke": RIEKE,
    "dense_attention": DENSE_ATTENTION,
    "densenet121": DENSENET121,
    "resnet18": RESNET18,
}
_OF_ANY_WIDTH = {
    "korolev": korolev,
    "resnet50v2": resnet50v2,
    "inception_resnet_v2": inception_resnet_v2,
}


def find_architecture(
    name: str, *, grid: Sequence[int], spacing: Sequence[float], grey_matter: bool, width: float
) -> Architecture:
    if name == "nae":
        return nae(grid, spacing, grey_matter=grey_matter)
    if name == "tcae":
        return tcae(grid, spacing, grey_matter=grey_matter)
    if name in _OF_ONE_WIDTH:
        return _OF_ONE_WIDTH[name]
    if follows_width_setting(name):
        return _OF_ANY_WIDTH[name](width)
    if is_own(name):
        return own_architecture(name, grid)
    raise UserError(f"This version of neurocae has no network {name!r}. Upgrade it.")
