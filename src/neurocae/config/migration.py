"""Migration of the settings that another release stored.

Whoever renames, removes or adds a setting enters it here. A test compares these tables with what
each release stored, and fails until they account for every difference.
"""

from typing import Any

RENAMED: dict[str, str] = {}
"""A former key → today's."""

REMOVED: frozenset[str] = frozenset()
"""Keys that no longer have any effect."""

ADDED: dict[str, Any] = {
    "preprocess.brain_mask": False,
    "ablation.labels": [10, 20, 40, 80],
    "covariates": [],
    "confounds": [],
    "start_from": None,
    "cv.group_by": None,
    "training.patience": 0,
    "search.learning_rate": [],
}
"""A newer key → the value that does what was done before there was such a key."""

DEFAULTS: dict[str, dict[str, Any]] = {
    "0.1.0": {
        "name": "neurocae", "seed": 0, "device": "auto", "tasks": None, "models": ["tcae"],
        "experiments": [],
        "preprocess": {
            "registration": "affine", "shape": [120, 160, 120], "input": "t1", "orientation": None,
        },
        "cv": {"folds": 5, "repeats": 1, "inner_folds": 5, "holdout": 0.2},
        "pretrain": {"epochs": 2, "learning_rate": 2e-3},
        "finetune": {"epochs": 10, "learning_rate": 3e-3},
        "transfer": {"epochs": 8, "learning_rate": 3e-4, "keep_head": True},
        "training": {
            "batch_size": 10, "memory_gb": 6, "optimiser": "adam", "momentum": 0.9,
            "schedule": "one_cycle", "beta2": 0.999, "weight_decay": 1e-5, "dropout": 0.1,
            "l1": 1e-4, "l2": 1e-4, "standardise": True, "sparsity": 3, "class_weights": True,
            "as_published": True, "width": 1, "head_epochs": 0, "unfreeze": [],
        },
        "weights": {"resnet50v2": None, "inception_resnet_v2": None},
        "search": {"dropout": [], "penalty": []},
        "augment": {
            "rotation": 0, "shift": 0, "scale": 0, "flip": False, "brightness": 0, "contrast": 0,
        },
        "ablation": {"models": None, "penalties": [1e-5, 1e-4, 1e-3, 1e-2]},
        "saliency": {
            "methods": ["gradient", "integrated_gradients", "grad_cam", "occlusion"], "scans": 10,
        },
        "shrinkage": {"supervoxels": 200, "threshold": 0.8},
        "promotion": {"min_auc": 0.5, "margin": 0.01, "min_subjects": 5, "beat_demographics": True},
    },
}  # fmt: skip
"""An earlier release → its defaults, under its own keys: what its `init` wrote. Never edited."""

PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "0.1.0": {
        "demo": {"preprocess.shape": [48, 64, 48], "cv.folds": 3, "saliency.scans": 3},
        "tiny": {
            "preprocess.shape": [24, 32, 24], "cv.folds": 2, "pretrain.epochs": 1,
            "finetune.epochs": 2, "transfer.epochs": 1, "saliency.scans": 2,
        },
        "paper": {
            "tasks": [
                "ad_vs_nc", "pmci_vs_nc", "smci_vs_nc", "pmci_vs_ad", "smci_vs_ad", "pmci_vs_smci",
            ],
            "models": ["cae", "icae", "hosseini", "korolev", "rieke"],
            "experiments": [
                "pretraining", "transfer", "source_accuracy", "regularisation", "penalty_sweep",
                "shrinkage", "feature_maps", "reconstructions",
            ],
            "ablation.models": ["cae", "icae"], "preprocess.registration": "diffeomorphic",
            "cv.repeats": 20,
            "pretrain": {"epochs": 200, "learning_rate": 1e-4},
            "finetune": {"epochs": 200, "learning_rate": 1e-4},
            "transfer": {"epochs": 200, "learning_rate": 1e-4, "keep_head": False},
            "training": {
                "schedule": "constant", "beta2": 0.9, "dropout": 0.8, "standardise": False,
                "sparsity": 0,
            },
            "search": {"dropout": [0.5, 0.8], "penalty": [1e-4, 1e-3]},
            "augment": {
                "rotation": 5, "shift": 0.1, "scale": 0.2, "brightness": 0.1, "contrast": 0.1,
            },
        },
        "rao": {
            "tasks": ["ad_mci_nc"],
            "models": ["resnet50v2", "inception_resnet_v2", "dense_attention"],
            "preprocess.shape": [113, 137, 113],
            "weights": {"resnet50v2": "imagenet", "inception_resnet_v2": "imagenet"},
            "finetune": {"epochs": 30, "learning_rate": 1e-3},
            "augment": {
                "rotation": 1, "shift": 0.005, "scale": 0.01, "brightness": 0.02, "contrast": 0.05,
            },
            "training": {
                "optimiser": "sgd", "schedule": "constant", "l1": 0, "l2": 0,
                "class_weights": False, "head_epochs": 5,
                "unfreeze": [
                    "resnet50v2/stages.2", "resnet50v2/stages.3", "resnet50v2/norm",
                    "inception_resnet_v2/mixed_7a", "inception_resnet_v2/repeat_2",
                    "inception_resnet_v2/block8", "inception_resnet_v2/conv2d_7b",
                ],
            },
        },
    },
}  # fmt: skip
"""An earlier release → the values in which each of its presets differed from its defaults."""


def current_key(key: str) -> str | None:
    """Return the key's current name, or None if the setting has been removed."""
    while key in RENAMED:
        key = RENAMED[key]
    return None if key in REMOVED else key
