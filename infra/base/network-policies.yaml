# Each policy selects its own pods only, as a Kubeflow profile holds other people's too.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: mlflow-postgres
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: mlflow-postgres}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: mlflow}
      ports: [{port: 5432}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: mlflow
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: mlflow}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: neurocae-serving}
        - podSelector:
            matchLabels: {app.kubernetes.io/name: neurocae-task}
          namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: neurocae}
      ports: [{port: 5000}]
  egress:
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: mlflow-postgres}
      ports: [{port: 5432}]
    - ports: [{port: 53, protocol: UDP}, {port: 53}]
    - ports: [{port: 443}, {port: 9000}]  # S3 and MinIO
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: neurocae-serving
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: neurocae-serving}
  policyTypes: [Ingress, Egress]
  ingress:
    # The model server has no login of its own, so callers are let in by namespace.
    - from:
        - namespaceSelector:
            matchLabels: {neurocae/serving-client: "true"}
      ports: [{port: 8080}]
  egress:
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: mlflow}
      ports: [{port: 5000}]
    - ports: [{port: 53, protocol: UDP}, {port: 53}]
