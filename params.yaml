# The defaults. The commented-out keys are left to `--preset demo` in dvc.yaml.
# Written by neurocae 0.2.0. Chosen: cv.folds, preprocess.shape, saliency.scans.
# A command's --preset replaces the values that you have not edited.

# Names the MLflow experiment, and each registered model as <name>-<task>.
name: neurocae
# Every random draw derives from it. It does not move the hold-out.
seed: 0
# auto takes CUDA where there is one, else the CPU.
device: auto
# Tasks of your own, as NAME: {column: …, classes: […]}; without classes, a number.
targets: {}
# null runs the targets, and ad_vs_nc and pmci_vs_smci where it can; [] only pretrains.
tasks: null
# Columns of the cohort table that the models use beside the scan, such as mmse or apoe.
covariates: []
# Columns, such as age, sex or site, that are regressed out of the features in each fold.
confounds: []
# An encoder or a model to start from, with its preprocessing: models:/… or a folder.
start_from: null
# Networks to train, yours as module.Class; the best in cross-validation is registered.
models: [nae]
# The paper's experiments to add, such as pretraining or shrinkage: see docs/papers.md.
experiments: []

preprocess:
  # diffeomorphic or affine, to MNI space; mni if scans are in it; none if they share a grid.
  registration: diffeomorphic
  # Voxels of the grid that registered scans are resampled to.
  # shape: [120, 160, 120]
  # What the models see: t1, or grey_matter, a Jacobian-modulated grey-matter map.
  input: t1
  # Show the models only the brain; false keeps scalp, face and neck, as the paper does.
  brain_mask: true
  # Where the voxel axes point, such as RAS or ASL, for scans whose header does not say.
  orientation: null

cv:
  # Outer folds, by subject.
  # folds: 5
  # How often the folds are drawn anew.
  repeats: 1
  # Inner folds that choose among the values under `search`; under 2, nothing is searched.
  inner_folds: 5
  # Fraction of subjects that nothing is fitted on, chosen by a hash of the ID.
  holdout: 0.2
  # A column, such as site or family, whose subjects stay together in a fold or the hold-out.
  group_by: null

pretrain:
  # Passes of the autoencoder over the fold's training scans; 0 trains from scratch.
  epochs: 2
  # The optimiser's step size; the peak, under the one-cycle schedule.
  learning_rate: 0.002

finetune:
  # Passes of the classifier over the fold's labelled scans.
  epochs: 10
  # The optimiser's step size; the peak, under the one-cycle schedule.
  learning_rate: 0.003

transfer:
  # Passes over a transferred task's scans, from its source's network; 0 applies it unchanged.
  epochs: 8
  # The optimiser's step size; the peak, under the one-cycle schedule.
  learning_rate: 0.0003
  # Start from the source's output layers too, not only from its convolutions.
  keep_head: true

training:
  # Scans per step.
  batch_size: 10
  # Memory for a batch's feature maps; a larger batch is split into micro-batches.
  memory_gb: 6.0
  # adam or sgd.
  optimiser: adam
  # SGD's momentum, or Adam's first decay rate.
  momentum: 0.9
  # How the learning rate moves: one_cycle or constant.
  schedule: one_cycle
  # Adam's second decay rate.
  beta2: 0.999
  # The optimiser's weight decay.
  weight_decay: 1.0e-05
  # Ratio p of the Gaussian dropout in tcae, cae and icae: a factor of N(1, p / (1 - p)).
  dropout: 0.1
  # Factor on the sum of the classifier's absolute weights.
  l1: 0.0001
  # Factor on the sum of the classifier's squared weights.
  l2: 0.0001
  # Standardise the head's features and, except in nae and tcae, subtract the mean image.
  standardise: true
  # Standard errors of evidence that a feature needs to keep its weight in the head.
  sparsity: 3.0
  # Weigh classes in the loss so that a rare one counts as much as a common one.
  class_weights: true
  # Keep standardise and sparsity to nae, tcae, cae and icae; false applies them to all.
  as_published: true
  # Fraction of their published channels that korolev, resnet50v2 and inception_resnet_v2 keep.
  width: 1.0
  # Early stopping: epochs without a lower loss on inner subjects that end a fit; 0 is off.
  patience: 0
  # First epochs in which only the head learns, where the encoder is not random.
  head_epochs: 0
  # Layers that learn after them, such as resnet50v2/stages.3; all, in a network not named.
  unfreeze: []

weights:
  # What it starts from: imagenet (a download), a safetensors file in 2D or 3D, or null.
  resnet50v2: null
  # What it starts from: imagenet (a download), a safetensors file in 2D or 3D, or null.
  inception_resnet_v2: null

search:
  # Values of training.dropout that the inner folds choose among.
  dropout: []
  # Values for both training.l1 and training.l2 that the inner folds choose among.
  penalty: []
  # Learning rates to choose among. Add epochs, or keys of training and augment, likewise.
  learning_rate: []

augment:
  # Largest rotation about each axis, in degrees.
  rotation: 0.0
  # Largest shift along each axis, as a fraction of the grid.
  shift: 0.0
  # Largest change of size, as a fraction.
  scale: 0.0
  # Mirror half of the scans left to right; regions are then reported for both sides together.
  flip: false
  # Largest intensity added or taken away.
  brightness: 0.0
  # Largest change of contrast, as a fraction.
  contrast: 0.0

ablation:
  # Which of `models` label_curve, regularisation and penalty_sweep take; null takes all.
  models: null
  # Numbers of labelled training subjects that label_curve tries, besides all of them.
  labels: [10, 20, 40, 80]
  # Factors that penalty_sweep tries for L1, for L2 and for both.
  penalties: [1.0e-05, 0.0001, 0.001, 0.01]

saliency:
  # Any of gradient, integrated_gradients, grad_cam, occlusion; the first gives regions.csv.
  methods: [gradient, integrated_gradients, grad_cam, occlusion]
  # Scans of each class that the costly methods and the checks take, spread over the folds.
  # scans: 10

shrinkage:
  # About how many segments the shrinkage experiment cuts a scan into; each costs one pass.
  supervoxels: 200
  # Fraction of the map's peak from which a voxel is marked.
  threshold: 0.8

promotion:
  # What the out-of-fold AUC's whole interval, and the hold-out AUC, must lie above. A regression has to beat predicting the mean instead.
  min_auc: 0.5
  # A loss of AUC or skill, summed over promotions, that passes even if more than noise.
  margin: 0.01
  # Subjects that each class needs on the hold-out, and in common with the champion. A regression needs twice as many.
  min_subjects: 5
  # Require a better out-of-fold score than age and sex give, on the subjects who have them.
  beat_demographics: true
