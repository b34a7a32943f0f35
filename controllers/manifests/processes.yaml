# Three real processes, made of `sh` and `sleep` alone. Run them with --node.
apiVersion: v1
kind: ConfigMap
metadata:
  name: greeter
data:
  GREETING: Hello
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: greeter
spec:
  replicas: 3
  selector:
    matchLabels: {app: greeter}
  template:
    metadata:
      labels: {app: greeter}
    spec:
      containers:
        - name: greeter
          # A node pulls no image: it runs the command as it finds it on the machine.
          image: local
          command:
            - sh
            - -c
            - |
              : > ready
              while echo "$GREETING from $HOSTNAME at $POD_IP"; do sleep 2; done
          envFrom:
            - configMapRef: {name: greeter}
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          readinessProbe:
            exec:
              command: [sh, -c, test -e ready]
