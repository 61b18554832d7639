# What the pipeline's pods need, in whichever namespace Kubeflow runs them.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml
  - network-policy.yaml
labels:
  - pairs:
      app.kubernetes.io/part-of: neurocae
configMapGenerator:
  - name: neurocae
    options: {disableNameSuffixHash: true}  # Compiled pipelines refer to it by name.
    literals:
      - MLFLOW_TRACKING_URI=http://mlflow.neurocae.svc:5000
