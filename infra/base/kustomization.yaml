# MLflow, its database and the model server. Apply it through one of the overlays.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: neurocae
resources:
  - postgres.yaml
  - mlflow.yaml
  - serving.yaml
  - network-policies.yaml
labels:
  - includeTemplates: true
    pairs:
      app.kubernetes.io/part-of: neurocae
      # Kubeflow's task pods are outside the mesh, so Istio would turn their calls away.
      sidecar.istio.io/inject: "false"
configMapGenerator:
  - name: mlflow
    literals:
      - MLFLOW_HOST=0.0.0.0
      # With any other Host header the API answers 403, while /health still says 200.
      - MLFLOW_SERVER_ALLOWED_HOSTS=mlflow:5000,mlflow.neurocae.svc:5000,localhost:*,127.0.0.1:*
      - PGHOST=mlflow-postgres
      - PGUSER=mlflow
      - PGDATABASE=mlflow
