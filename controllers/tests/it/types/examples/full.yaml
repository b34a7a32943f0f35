apiVersion: awkward.k8s.io/v1
kind: VPC
metadata: {name: full}
spec:
  type: "!="
  enabled: false
  hosts: []
  fooBar: 4000000000
  foo_bar: 2
  foo-bar: 1
  1st: null
  名: YQ==
  port: "80"
  since: "2030-01-01T01:00:00.5+01:00"
  limits: {cpu: 2, memory: "0.5Gi"}
  rules: [{name: a}, {name: b, weight: 0}]
  zones: [a, null]
  json: [1, {a: null}]
  settings: {}
  extras: {a: {b: []}}
  string: {option: {}, unnamed: 1}
  deep: {}
  selector: {matchLabels: {}}
  tolerations: [{key: a, value: ""}]
