apiVersion: v1
kind: Endpoints
metadata: {name: plain}
subsets:
  - addresses: [{ip: 10.1.0.1, hostname: a, nodeName: one, targetRef: {kind: Pod, name: a}}, {ip: "2001:db8::1"}]
    notReadyAddresses: [{ip: 10.1.0.2}]
    ports: [{name: web, port: 80, appProtocol: http}, {name: dns, port: 53, protocol: UDP}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: four
  labels: {kubernetes.io/service-name: a}
addressType: IPv4
endpoints:
  - addresses: [10.1.0.1]
    conditions: {ready: false, serving: true}
    hostname: a
    nodeName: one
    zone: west
    deprecatedTopology: {rack: a}
    hints: {forZones: [{name: west}], forNodes: [{name: one}]}
ports: [{name: web, port: 80, protocol: TCP, appProtocol: http}, {}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: six}
addressType: IPv6
endpoints: [{addresses: ["2001:db8::1"]}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: named}
addressType: FQDN
endpoints: [{addresses: [a.example, b.example., c.example, d.example]}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: plain
  annotations: {kubernetes.io/ingress.class: other}
spec: {defaultBackend: {resource: {apiGroup: example.com, kind: Bucket, name: a}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: rich}
spec:
  ingressClassName: web
  defaultBackend: {service: {name: web, port: {name: http}}}
  tls: [{hosts: ["*.web.example"], secretName: web}]
  rules:
    - host: "*.web.example"
      http:
        paths:
          - {path: /shop, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
          - {path: /a//b, pathType: ImplementationSpecific, backend: {resource: {kind: Bucket, name: a}}}
    - host: a.example
status: {loadBalancer: {ingress: [{ip: 192.0.2.1}, {hostname: b.example}]}}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: plain
  annotations: {ingressclass.kubernetes.io/is-default-class: "true"}
spec: {controller: example.com/a, parameters: {kind: ConfigMap, name: a}}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: rich}
spec:
  controller: example.com/b
  parameters: {apiGroup: example.com, kind: Settings, name: a, scope: Namespace, namespace: b}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: pods}
spec:
  podSelector: {matchLabels: {app: a}}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [{podSelector: {}, namespaceSelector: {matchLabels: {team: a}}}]
      ports: [{port: web}, {protocol: UDP}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: ranges}
spec:
  ingress: [{from: [{ipBlock: {cidr: "2001:db8::/32"}}], ports: [{port: 80, endPort: 80}]}]
  egress: [{to: [{ipBlock: {cidr: 10.0.0.0/8, except: [10.1.0.0/16]}}]}]
---
apiVersion: v1
kind: Service
metadata: {name: plain}
spec: {selector: {app: a}, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: balanced}
spec:
  type: LoadBalancer
  selector: {app: a}
  externalTrafficPolicy: Local
  internalTrafficPolicy: Local
  externalIPs: [192.0.2.1]
  loadBalancerSourceRanges: [10.0.0.0/8]
  loadBalancerClass: example.com/a
  sessionAffinity: ClientIP
  sessionAffinityConfig: {clientIP: {timeoutSeconds: 60}}
  ports: [{name: web, port: 80, targetPort: http, appProtocol: http}, {name: dns, port: 53, protocol: UDP}]
status: {loadBalancer: {ingress: [{ip: 192.0.2.2, ipMode: Proxy}, {hostname: a.example}]}}
---
apiVersion: v1
kind: Service
metadata: {name: headless}
spec: {clusterIP: None, selector: {app: a}, ipFamilyPolicy: SingleStack, ipFamilies: [IPv4]}
---
apiVersion: v1
kind: Service
metadata: {name: alias}
spec: {type: ExternalName, externalName: a.example}
