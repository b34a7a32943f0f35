apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: pending}
spec:
  accessModes: [ReadWriteOncePod]
  resources: {requests: {storage: 1Gi}}
  dataSource: {kind: PersistentVolumeClaim, name: a}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: annotated
  annotations: {volume.beta.kubernetes.io/storage-class: fast}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 3Gi}}
  dataSourceRef: {apiGroup: example.com, kind: Backup, name: a}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: bound}
spec:
  accessModes: [ReadWriteMany, ReadOnlyMany]
  resources: {requests: {storage: 2Gi}, limits: {storage: 4Gi}}
  selector: {matchLabels: {app: a}}
  storageClassName: fast
  volumeAttributesClassName: gold
  volumeMode: Block
  volumeName: one
status:
  phase: Bound
  accessModes: [ReadWriteMany, ReadOnlyMany]
  capacity: {storage: 2Gi}
  allocatedResources: {storage: 2Gi}
  allocatedResourceStatuses: {storage: NodeResizePending}
  currentVolumeAttributesClassName: gold
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: host}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  persistentVolumeReclaimPolicy: Recycle
  hostPath: {path: /data, type: Directory}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: local}
spec:
  accessModes: [ReadWriteOncePod]
  capacity: {storage: 1Gi}
  volumeMode: Block
  local: {path: /}
  nodeAffinity:
    required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [a]}]}]}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: driven}
spec:
  accessModes: [ReadWriteMany]
  capacity: {storage: 2Gi}
  storageClassName: fast
  volumeAttributesClassName: gold
  mountOptions: [ro]
  claimRef: {namespace: default, name: bound}
  csi:
    driver: example.com
    volumeHandle: a
    controllerExpandSecretRef: {name: a, namespace: b}
    nodeStageSecretRef: {name: a, namespace: b}
status: {phase: Bound, reason: Chosen}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: shared}
spec: {accessModes: [ReadOnlyMany], capacity: {storage: 1Gi}, nfs: {server: files, path: /a}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: plain
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: example.com/Disks
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: rich}
provisioner: disks
parameters: {type: ssd}
reclaimPolicy: Retain
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
mountOptions: [ro]
allowedTopologies: [{matchLabelExpressions: [{key: zone, values: [a, b]}]}]
