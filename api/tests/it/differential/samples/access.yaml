apiVersion: v1
kind: ServiceAccount
metadata: {name: plain}
automountServiceAccountToken: false
secrets: [{name: a, kind: Secret}]
imagePullSecrets: [{name: b}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: plain}
rules: [{apiGroups: [""], resources: [pods], resourceNames: [a], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: plain}
rules: [{apiGroups: [apps], resources: ["*"], verbs: [list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: rich}
rules: [{nonResourceURLs: [/healthz], verbs: [get]}]
aggregationRule: {clusterRoleSelectors: [{matchLabels: {team: a}}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: plain}
roleRef: {kind: Role, name: plain}
subjects:
  - {kind: ServiceAccount, name: a}
  - {kind: User, name: Ada}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: b}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: plain}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: plain}
subjects: [{kind: ServiceAccount, name: a, namespace: b}, {kind: User, name: a}, {kind: User, name: b}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: rich}
webhooks:
  - name: a.hook.example
    clientConfig: {service: {namespace: a, name: b, path: /a/b, port: 8443}, caBundle: YWJj}
    rules: [{operations: [CREATE], apiGroups: [unused.example], apiVersions: [v1], resources: [things], scope: Cluster}]
    matchPolicy: Exact
    namespaceSelector: {matchLabels: {team: a}}
    objectSelector: {matchLabels: {app: a}}
    matchConditions: [{name: always, expression: "true"}]
    failurePolicy: Ignore
    timeoutSeconds: 30
    sideEffects: NoneOnDryRun
    reinvocationPolicy: IfNeeded
    admissionReviewVersions: [v1, v2]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: plain}
webhooks:
  - name: a.hook.example
    clientConfig: {url: "https://hook.invalid:8443/a"}
    rules: [{operations: ["*"], apiGroups: [unused.example], apiVersions: ["*"], resources: ["*", things/*]}]
    sideEffects: None
    admissionReviewVersions: [v1beta1]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: rich}
spec:
  failurePolicy: Ignore
  paramKind: {apiVersion: example.com/v1, kind: Settings}
  matchConstraints:
    resourceRules: [{operations: [UPDATE], apiGroups: [unused.example], apiVersions: [v1], resources: ["*/*"]}]
    excludeResourceRules:
      - {operations: [UPDATE], apiGroups: ["*"], apiVersions: [v1], resources: [things], resourceNames: [a]}
  matchConditions: [{name: always, expression: "true"}]
  variables: [{name: limit, expression: "5"}]
  validations: [{expression: "true", message: Too many, messageExpression: "'a'", reason: Forbidden}]
  auditAnnotations: [{key: seen, valueExpression: "'a'"}]
status: {observedGeneration: 1, typeChecking: {expressionWarnings: [{fieldRef: spec.a, warning: Odd}]}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: named}
spec:
  policyName: absent
  validationActions: [Deny, Audit]
  paramRef: {name: a, namespace: b, parameterNotFoundAction: Deny}
  matchResources: {matchPolicy: Exact, objectSelector: {matchLabels: {app: a}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: chosen}
spec:
  policyName: absent
  validationActions: [Audit, Warn]
  paramRef: {selector: {matchLabels: {app: a}}, parameterNotFoundAction: Allow}
