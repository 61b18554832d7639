"""The table of network names."""

from neurocae.networks.architecture import Architecture
from neurocae.networks.cae import CAE
from neurocae.networks.icae import ICAE

ARCHITECTURES: dict[str, Architecture] = {"cae": CAE, "icae": ICAE}
