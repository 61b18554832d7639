import numpy as np

from neurocae.inference.recognition import Signatures


def test_the_projection_is_that_of_stored_models():
    signatures = Signatures.of(["a"], [np.arange(5001, dtype=np.float32)])
    assert list(signatures.mean[:4]) == [-5120, -555, 5093, -4592]
