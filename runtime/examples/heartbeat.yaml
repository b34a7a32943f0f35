apiVersion: example.com/v1
kind: Heartbeat
metadata:
  name: backup
spec:
  holder: nightly-backup
