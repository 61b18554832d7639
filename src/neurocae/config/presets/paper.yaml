# The protocol of Oh et al. 2019. Tens of thousands of fits: see docs/papers.md.
tasks: [ad_vs_nc, pmci_vs_nc, smci_vs_nc, pmci_vs_ad, smci_vs_ad, pmci_vs_smci]
models: [cae, icae, hosseini, korolev, rieke]
experiments: [pretraining, transfer, source_accuracy, regularisation, penalty_sweep,
              shrinkage, feature_maps, reconstructions]
ablation: {models: [cae, icae]}
preprocess:
  registration: diffeomorphic
  brain_mask: false
cv: {folds: 5, inner_folds: 5, repeats: 20}
pretrain: {epochs: 200, learning_rate: 1.0e-4}
finetune: {epochs: 200, learning_rate: 1.0e-4}
transfer: {epochs: 200, learning_rate: 1.0e-4, keep_head: false}
training: {schedule: constant, beta2: 0.9, dropout: 0.8, standardise: false, sparsity: 0}
search:
  dropout: [0.5, 0.8]
  penalty: [1.0e-4, 1.0e-3]
augment: {rotation: 5, shift: 0.1, scale: 0.2, brightness: 0.1, contrast: 0.1}
