# A pod that fits no simulated node. With --until-settled, the run says why and exits with 1.
apiVersion: v1
kind: Pod
metadata:
  name: too-big
spec:
  containers:
    - name: main
      image: example.com/shop/report:1
      resources:
        requests: {cpu: "64"}
