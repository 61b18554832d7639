"""Memory that runs out is the user's to mend, whichever library says so."""

import pytest
import torch

from neurocae.support.exits import clean_exit


def on_a_gpu():
    raise torch.OutOfMemoryError("CUDA out of memory.")


@pytest.mark.parametrize(
    "allocate", [lambda: bytearray(2**60), lambda: torch.empty(2**58), on_a_gpu]
)
def test_it_gives_a_message_and_no_traceback(allocate, capsys):
    with pytest.raises(SystemExit, match="2"), clean_exit():
        allocate()
    assert capsys.readouterr().err.startswith("The memory has run out.")
