apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: neurocae-task
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: neurocae-task}
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: mlflow}
          namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: neurocae}
      ports: [{port: 5000}]
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kubeflow}
      # Kubeflow's API, its metadata store, and SeaweedFS.
      ports: [{port: 8887}, {port: 8888}, {port: 8080}, {port: 8333}]
    - ports: [{port: 53, protocol: UDP}, {port: 53}]
    - ports: [{port: 443}, {port: 9000}]  # git, S3 and MinIO
    # Each task's driver calls Kubernetes: as kubeadm, minikube and MicroK8s have it.
    - ports: [{port: 6443}, {port: 8443}, {port: 16443}]
