# For multi-user Kubeflow, where `neurocae` is a profile. Make the profile first: it owns the
# namespace.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: neurocae
resources:
  - ../../base
  - ../../runs
  - use-service-account.yaml
components:
  - ../../site
patches:
  # Kubeflow's API checks these when a task records its state and its artifacts.
  - target: {kind: Role, name: neurocae-pipeline}
    patch: |
      - op: add
        path: /rules/-
        value:
          apiGroups: [pipelines.kubeflow.org]
          resources: [runs]
          verbs: [get, list, update]
      - op: add
        path: /rules/-
        value:
          apiGroups: [pipelines.kubeflow.org]
          resources: [artifacts]
          verbs: [get, list, create]
