# A deployment config with a hook. Change the argument of `sleep` and run it again to see a rollout.
apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata:
  name: sleeper
spec:
  replicas: 2
  strategy:
    type: Rolling
    rollingParams:
      pre:
        failurePolicy: Abort
        execNewPod:
          containerName: main
          command: [echo, "preparing"]
  template:
    metadata:
      labels:
        app: sleeper
    spec:
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "3600"]
