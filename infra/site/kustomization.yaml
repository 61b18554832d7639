# Your images and your bucket: the one file to edit. Both overlays include it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
images:
  - {name: neurocae-cpu, newName: registry.example.org/neurocae, newTag: cpu}
  - {name: neurocae-mlflow, newName: registry.example.org/neurocae, newTag: mlflow}
patches:
  - target: {kind: ConfigMap, name: mlflow}
    patch: |
      - {op: add, path: /data/MLFLOW_ARTIFACTS_DESTINATION, value: "s3://YOUR_BUCKET/mlflow"}
  - target: {kind: ConfigMap}  # For MLflow and for the pipeline's tasks.
    patch: |
      - {op: add, path: /data/AWS_DEFAULT_REGION, value: us-east-1}
      # For S3 that is not Amazon's:
      # - {op: add, path: /data/AWS_ENDPOINT_URL, value: "https://minio.example.org:9000"}
