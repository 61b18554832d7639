# For standalone Kubeflow Pipelines, which runs every pipeline in its own namespace, `kubeflow`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - ../../base
  - runs
components:
  - ../../site
patches:
  - target: {kind: NetworkPolicy, name: mlflow}
    patch: |
      - op: replace
        path: /spec/ingress/0/from/1/namespaceSelector/matchLabels/kubernetes.io~1metadata.name
        value: kubeflow
