# Written by neurocae. The plan lists each step's job keys, which cover its data, settings and code;
# so a stage watches its own list, and runs only when it has something to redo.
# The plan always runs, as DVC sees no upgrade of neurocae, no weights file and no network of yours.
# Outputs persist because a step replaces its own, and keeps the fits that are still good.
stages:
  simulate:
    cmd: neurocae simulate data
    deps:
    - src/neurocae/cohort/phantom.py
    - src/neurocae/cohort/simulate.py
    outs:
    - data
  preprocess:
    cmd: neurocae preprocess data/cohort.csv --out out --preset demo
    deps:
    - data
    - src/neurocae
    params:
    - preprocess
    outs:
    - out/preprocessed:
        persist: true
    - out/receipts/preprocess.json:
        persist: true
  plan:
    cmd: neurocae plan data/cohort.csv --out out --preset demo
    deps:
    - out/preprocessed
    params:
    - params.yaml: null
    always_changed: true
    outs:
    - out/plan:
        persist: true
    - out/splits.csv:
        persist: true
    - out/receipts/plan.json:
        persist: true
  pretrain:
    cmd: neurocae pretrain data/cohort.csv --out out --preset demo
    deps:
    - out/plan/keys/pretrain.txt
    outs:
    - out/pretrain:
        persist: true
    - out/receipts/pretrain:
        persist: true
  finetune:
    cmd: neurocae finetune data/cohort.csv --out out --preset demo
    deps:
    - out/plan/keys/finetune.txt
    - out/pretrain
    outs:
    - out/finetune:
        persist: true
    - out/receipts/finetune:
        persist: true
  transfer:
    cmd: neurocae transfer data/cohort.csv --out out --preset demo
    deps:
    - out/plan/keys/transfer.txt
    - out/finetune
    outs:
    - out/transfer:
        persist: true
    - out/receipts/transfer:
        persist: true
  evaluate:
    cmd: neurocae evaluate data/cohort.csv --out out --preset demo
    deps:
    - out/plan/keys/evaluate.txt
    - out/transfer
    outs:
    - out/evaluation:
        persist: true
    - out/predictions.csv:
        persist: true
    - out/metrics.json:
        persist: true
    - out/receipts/evaluate.json:
        persist: true
  saliency:
    cmd: neurocae saliency data/cohort.csv --out out --preset demo
    deps:
    - out/plan/keys/saliency.txt
    - out/evaluation
    outs:
    - out/saliency:
        persist: true
    - out/receipts/saliency.json:
        persist: true
  report:
    cmd: neurocae report data/cohort.csv --out out --preset demo
    deps:
    - out/plan/keys/report.txt
    - out/saliency
    outs:
    - out/report.html:
        persist: true
    - out/timings.csv:
        persist: true
    - out/figures:
        persist: true
    - out/tables:
        persist: true
    - out/receipts/report.json:
        persist: true
  register:
    cmd: neurocae register data/cohort.csv --out out --preset demo
    deps:
    - out/plan/keys/register.txt
    - out/report.html
    outs:
    - out/models:
        persist: true
    - out/receipts/register.json:
        persist: true
metrics:
- out/evaluation/summary.json
plots:
- out/figures
- out/evaluation/folds.csv:
    template: scatter
    x: fold
    y: auc
    title: AUC of each model and fold
