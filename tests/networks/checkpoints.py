"""2D checkpoints of random numbers, with the names and shapes of timm's."""

import torch
from safetensors.torch import save_file


def write_resnetv2_50(path, *, narrower=1):
    """Spelt out from timm's definition of `resnetv2_50`, not derived from our network."""
    generator, tensors = torch.Generator().manual_seed(0), {}

    def conv(name, inputs, outputs, kernel=1):
        values = torch.randn(outputs, inputs, kernel, kernel, generator=generator)
        tensors[f"{name}.weight"] = values / (inputs * kernel**2) ** 0.5

    def norm(name, channels):
        for part, value in {
            "weight": 1.0,
            "bias": 0.1,
            "running_mean": 0.0,
            "running_var": 1.0,
        }.items():
            tensors[f"{name}.{part}"] = torch.full((channels,), value)
        tensors[f"{name}.num_batches_tracked"] = torch.tensor(7)

    inputs = 64 // narrower
    conv("stem.conv", 3, inputs, 7)
    for stage, blocks in enumerate([3, 4, 6, 3]):
        neck = 64 * 2**stage // narrower
        conv(f"stages.{stage}.blocks.0.downsample.conv", inputs, 4 * neck)
        for block in range(blocks):
            sizes = [(inputs, neck, 1), (neck, neck, 3), (neck, 4 * neck, 1)]
            for number, size in enumerate(sizes, start=1):
                norm(f"stages.{stage}.blocks.{block}.norm{number}", size[0])
                conv(f"stages.{stage}.blocks.{block}.conv{number}", *size)
            inputs = 4 * neck
    norm("norm", inputs)
    conv("head.fc", inputs, 1000)
    tensors["head.fc.bias"] = torch.zeros(1000)
    save_file(tensors, path)
    return path
