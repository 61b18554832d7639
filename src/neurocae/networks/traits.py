"""What planning needs to know of a network, without importing torch."""

from neurocae.config import Settings

_WITH_AUTOENCODER = ("cae", "icae", "hosseini")


def has_autoencoder(name: str) -> bool:
    return name in _WITH_AUTOENCODER


def outside_inputs(name: str, settings: Settings) -> list[str]:
    """Hashes of what a fit depends on besides its scans, the step's settings and this package."""
    return []
