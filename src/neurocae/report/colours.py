"""Each model's colour, for figures and pages alike."""

import zlib

# Fixed, so that a model has one colour in every figure of every report.
_MODEL_COLOURS = {
    "svm": "#d1691e",
    "demographics": "#7a828a",
    "volumes": "#7b4fa3",
    "nae": "#1f5fa8",
    "tcae": "#5c8fd6",
    "icae": "#0e8fa8",
    "cae": "#2e8b57",
    "hosseini": "#b03a48",
    "korolev": "#d4a017",
    "rieke": "#8a6d1b",
    "resnet50v2": "#0b3c6f",
    "inception_resnet_v2": "#c2479b",
    "dense_attention": "#6b8e23",
    "densenet121": "#8d6e63",
    "resnet18": "#455a64",
}
_OWN_COLOURS = ("#00796b", "#5d4037", "#3949ab", "#ad1457", "#212121")


def model_colour(model: str) -> str:
    return _MODEL_COLOURS.get(model, _OWN_COLOURS[zlib.crc32(model.encode()) % len(_OWN_COLOURS)])
