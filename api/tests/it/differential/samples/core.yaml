apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: plain}
value: 1000000000
description: Urgent
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: rich}
value: -5
preemptionPolicy: Never
---
apiVersion: v1
kind: LimitRange
metadata: {name: plain}
spec:
  limits:
    - type: Container
      min: {cpu: 1m, memory: 1Ki}
      max: {cpu: "8", example.com/gpu: "2"}
      default: {cpu: "2"}
      defaultRequest: {cpu: 500m, example.com/gpu: "2"}
      maxLimitRequestRatio: {cpu: "100"}
    - {type: Pod, max: {cpu: "16"}}
    - {type: PersistentVolumeClaim, min: {storage: 1Mi}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: plain}
data: {a: b}
binaryData: {c: YWJj}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: frozen}
immutable: true
data: {c: d}
---
apiVersion: v1
kind: Secret
metadata: {name: plain}
stringData: {a: b}
---
apiVersion: v1
kind: Secret
metadata: {name: certificate}
type: kubernetes.io/tls
immutable: true
data: {tls.crt: YWJj, tls.key: YWJj}
---
apiVersion: v1
kind: Node
metadata: {name: one}
spec: {podCIDR: 10.1.0.0/24, providerID: a, unschedulable: true, taints: [{key: a, value: b, effect: NoSchedule}]}
status: {capacity: {cpu: "4", pods: "10"}, addresses: [{type: InternalIP, address: 192.0.2.1}]}
