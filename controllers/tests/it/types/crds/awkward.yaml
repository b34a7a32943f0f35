# All that makes a CRD hard to say in Rust.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: vpcs.awkward.k8s.io
  annotations: {api-approved.kubernetes.io: "unapproved, a test"}
spec:
  group: awkward.k8s.io
  scope: Namespaced
  names: {kind: VPC, plural: vpcs, singular: network, listKind: Networks, shortNames: [nw], categories: [cloud]}
  versions:
  - name: v1alpha1
    served: false
    storage: false
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
  - name: v1beta1
    served: true
    storage: false
    deprecated: true
    deprecationWarning: use "v1"
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              size: {type: integer, format: int32}
              rule: &rule
                type: object
                required: [name]
                properties:
                  name: {type: string}
                  weight: {type: integer, format: int32, default: 1, minimum: 0, maximum: 2147483647}
          status: {type: string}
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
      scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}
    selectableFields: [{jsonPath: .spec.type}]
    additionalPrinterColumns:
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status', description: 'Is it "up"?'}
    - {name: Size, type: integer, format: int32, priority: 1, jsonPath: .spec.size}
    schema:
      openAPIV3Schema:
        description: "# A network */ of [hosts], <b>{{ .Values }}</b> and `code`. See https://example.com/a_b.\n\n\
          ```\npanic!(\"a doctest\")\n```\n\n    panic!(\"another\")\n\n- one\ncontinued\n\t* two\n1. three\nlazy\n> quoted\n\
          \u202Ereversed\r}\nfn main() {} [^1] \\d *.example.com\n~~~\n---"
        type: object
        x-kubernetes-validations:
        - {rule: "!has(self.spec) || self.metadata.name != 'x'", reason: FieldValueForbidden, fieldPath: .spec}
        properties:
          metadata:
            type: object
            properties: {name: {type: string, maxLength: 20}}
          asRead: {type: boolean}
          spec:
            type: object
            required: [type, enabled, hosts]
            properties:
              type: {type: string, default: Other, enum: [Other, Self, "", "!=", "1.2", "12", a-b, a_b, GET, 名, "\"#\\"]}
              enabled: {type: boolean}
              hosts: {type: array, minItems: 0, x-kubernetes-list-type: set, items: {type: string, maxLength: 63, format: hostname}}
              self: {type: string, pattern: '^"#\d+$', default: '"#1'}
              fooBar: {type: integer, minimum: -5, maximum: 5000000000, exclusiveMaximum: true, format: int64}
              foo_bar: {type: number, format: double, minimum: 0.5, multipleOf: 2}
              foo-bar: {type: integer, format: int32, enum: [1, 2]}
              1st: {type: string, nullable: true}
              名: {type: string, format: byte}
              size: {type: integer, format: int32, default: 1}
              port: {x-kubernetes-int-or-string: true}
              since: {type: string, format: date-time}
              limits:
                type: object
                maxProperties: 4
                additionalProperties:
                  anyOf: [{type: integer}, {type: string}]
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
              rules: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name], items: *rule}
              fallbackRule: *rule
              zones: {type: array, default: [a], items: {type: string, nullable: true}}
              json: {x-kubernetes-preserve-unknown-fields: true}
              settings: {type: object, x-kubernetes-preserve-unknown-fields: true}
              extras: {type: object, additionalProperties: {x-kubernetes-preserve-unknown-fields: true}}
              object: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
              string:
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
                oneOf: [{required: [rest]}, {required: [option]}]
                properties:
                  rest: {type: string}
                  option: {type: object}
              deep:
                type: object
                additionalProperties:
                  type: array
                  items: {type: object, additionalProperties: {type: array, items: {type: array, maxItems: 2, items: {type: string}}}}
              zone:
                type: string
                maxLength: 9
                x-kubernetes-validations:
                - {rule: "oldSelf.orValue(self) == self", optionalOldSelf: true, messageExpression: "'it is \"fixed\"'"}
              selector:
                type: object
                x-kubernetes-map-type: atomic
                properties:
                  matchLabels: {type: object, additionalProperties: {type: string}}
                  matchExpressions:
                    type: array
                    items:
                      type: object
                      properties: {key: {type: string}, operator: {type: string}, values: {type: array, items: {type: string}}}
              tolerations:
                type: array
                items:
                  type: object
                  properties:
                    effect: {type: string}
                    key: {type: string, description: A taint's.}
                    operator: {type: string}
                    tolerationSeconds: {type: integer, format: int64}
                    value: {type: string}
          status:
            type: object
            default: {size: 0}
            properties:
              size: {type: integer, format: int32}
              conditions:
                type: array
                items:
                  type: object
                  required: [lastTransitionTime, message, reason, status, type]
                  properties:
                    lastTransitionTime: {type: string, format: date-time}
                    message: {type: string}
                    reason: {type: string}
                    status: {type: string}
                    type: {type: string}
