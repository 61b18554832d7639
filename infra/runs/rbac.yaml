apiVersion: v1
kind: ServiceAccount
metadata:
  name: neurocae-pipeline
---
# neurocae itself never calls Kubernetes, and the kubelet hands it its Secrets. These rights are
# for the programs that Argo and Kubeflow run beside each task.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: neurocae-pipeline
rules:
  - apiGroups: [argoproj.io]  # How a pod reports its outcome.
    resources: [workflowtaskresults]
    verbs: [create, patch]
  - apiGroups: [argoproj.io]
    resources: [workflows]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  - apiGroups: [""]  # Where Kubeflow keeps artifacts.
    resources: [configmaps]
    resourceNames: [kfp-launcher]
    verbs: [get]
  - apiGroups: [""]  # The key to that store.
    resources: [secrets]
    resourceNames: [mlpipeline-minio-artifact]
    verbs: [get]
  - apiGroups: [mlflow.kubeflow.org]  # For the backend's own MLflow plugin, where that is on.
    resources: [experiments]
    verbs: [get, list, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: neurocae-pipeline
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: neurocae-pipeline}
subjects:
  - {kind: ServiceAccount, name: neurocae-pipeline}
