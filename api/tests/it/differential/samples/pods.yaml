apiVersion: v1
kind: Pod
metadata: {name: container}
spec:
  terminationGracePeriodSeconds: 20
  initContainers: [{name: side, image: app, restartPolicy: Always, startupProbe: {grpc: {port: 90}}}]
  containers:
    - name: main
      image: app:1
      imagePullPolicy: Never
      terminationMessagePolicy: File
      ports: [{name: web, containerPort: 80, hostPort: 8080, protocol: TCP}]
      env:
        - {name: A, value: b}
        - {name: B, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}
        - {name: C, valueFrom: {secretKeyRef: {name: a, key: b}}}
        - {name: D, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1m}}}
      envFrom: [{prefix: P, configMapRef: {name: a}}]
      resources: {requests: {cpu: 100m}, limits: {cpu: 200m, memory: 1Gi}}
      livenessProbe: {httpGet: {port: web, scheme: HTTP, httpHeaders: [{name: A, value: b}]}, periodSeconds: 5}
      readinessProbe: {tcpSocket: {port: 80}, successThreshold: 2}
      lifecycle: {postStart: {exec: {command: [a]}}, preStop: {sleep: {seconds: 5}}}
      securityContext: {runAsUser: 1, seccompProfile: {type: Localhost, localhostProfile: a}}
status: {phase: Running, podIP: 10.1.0.1, hostIP: 192.0.2.1, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: volumes}
spec:
  serviceAccountName: a
  containers: [{name: main, image: "app:1", volumeMounts: [{name: a, mountPath: /a, subPath: b}]}]
  volumes:
    - {name: a, emptyDir: {sizeLimit: 1Gi}}
    - {name: b, configMap: {name: a, defaultMode: 256, items: [{key: a, path: b, mode: 256}]}}
    - {name: c, persistentVolumeClaim: {claimName: a}}
    - {name: d, hostPath: {path: /a, type: File}}
    - {name: e, downwardAPI: {items: [{path: a, fieldRef: {fieldPath: metadata.labels}}]}}
    - name: f
      projected: {sources: [{secret: {name: a}}, {serviceAccountToken: {path: a, expirationSeconds: 600}}]}
    - name: g
      ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}
---
apiVersion: v1
kind: Pod
metadata:
  name: placed
  labels: {app: a}
spec:
  containers: [{name: main, image: "app:1"}]
  serviceAccountName: a
  restartPolicy: Never
  activeDeadlineSeconds: 60
  hostname: a
  dnsPolicy: None
  dnsConfig: {nameservers: [192.0.2.1], searches: [a.example], options: [{name: ndots}]}
  hostAliases: [{ip: 192.0.2.1, hostnames: [a]}]
  securityContext: {fsGroup: 1, sysctls: [{name: net.core.somaxconn, value: "1"}]}
  nodeSelector: {disk: fast}
  readinessGates: [{conditionType: a}]
  tolerations: [{key: a, operator: Equal, value: b, effect: NoExecute, tolerationSeconds: 5}]
  topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {}}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchExpressions: [{key: cores, operator: Gt, values: ["2"]}]}]
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 1, podAffinityTerm: {topologyKey: zone, labelSelector: {}, matchLabelKeys: [app]}}
