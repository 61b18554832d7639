# Whoever starts a run must be allowed to `use` its service account. For a schedule, that is
# Kubeflow's controller as well as the person who made the schedule.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: use-neurocae-pipeline
rules:
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [neurocae-pipeline]
    verbs: [use]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: use-neurocae-pipeline
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: use-neurocae-pipeline}
subjects:
  - {kind: ServiceAccount, name: ml-pipeline-scheduledworkflow, namespace: kubeflow}
  - {kind: ServiceAccount, name: default-editor, namespace: neurocae}
