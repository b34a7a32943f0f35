apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: echo}
rules:
- {apiGroups: [bench.example.com], resources: [echoes], verbs: [list, watch]}
- {apiGroups: [bench.example.com], resources: [echoes/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: echo}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: echo}
subjects:
- {kind: ServiceAccount, namespace: default, name: echo}
