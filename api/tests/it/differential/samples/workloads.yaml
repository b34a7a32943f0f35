apiVersion: apps/v1
kind: StatefulSet
metadata: {name: plain}
spec:
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: rich}
spec:
  replicas: 3
  serviceName: db
  podManagementPolicy: Parallel
  revisionHistoryLimit: 2
  minReadySeconds: 5
  ordinals: {start: 1}
  updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 1, maxUnavailable: 2}}
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Retain}
  selector: {matchExpressions: [{key: app, operator: In, values: [a]}]}
  template:
    metadata: {labels: {app: a}, annotations: {note: b}}
    spec:
      hostname: own
      containers: [{name: main, image: "app:1", volumeMounts: [{name: data, mountPath: /data}]}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
status: {replicas: 3, readyReplicas: 2, availableReplicas: 2, currentReplicas: 3, updatedReplicas: 1,
  observedGeneration: 1, collisionCount: 1, currentRevision: a}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: on-delete}
spec:
  updateStrategy: {type: OnDelete}
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: plain}
spec:
  updateStrategy: {type: OnDelete}
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: rich}
spec:
  minReadySeconds: 5
  revisionHistoryLimit: 2
  updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 0, maxSurge: 10%}}
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec: {nodeSelector: {disk: fast}, containers: [{name: main, image: "app:1"}]}
status: {desiredNumberScheduled: 5, currentNumberScheduled: 4, numberReady: 3, numberAvailable: 2,
  updatedNumberScheduled: 1, numberMisscheduled: 1, numberUnavailable: 3, collisionCount: 1}
---
apiVersion: apps/v1
kind: ControllerRevision
metadata:
  name: first
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: a, uid: b, controller: true}]
revision: 1
data: {spec: {replicas: 1}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: held}
spec:
  suspend: true
  parallelism: 2
  activeDeadlineSeconds: 60
  ttlSecondsAfterFinished: 0
  backoffLimit: 0
  managedBy: example.com/queue
  podReplacementPolicy: TerminatingOrFailed
  template:
    metadata: {labels: {app: a}}
    spec:
      restartPolicy: OnFailure
      activeDeadlineSeconds: 30
      nodeSelector: {disk: fast}
      containers: [{name: main, image: "app:1"}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: indexed}
spec:
  completionMode: Indexed
  completions: 6
  parallelism: 5
  backoffLimitPerIndex: 1
  maxFailedIndexes: 2
  successPolicy: {rules: [{succeededIndexes: "0,2-3", succeededCount: 3}]}
  podFailurePolicy:
    rules:
      - {action: FailIndex, onExitCodes: {containerName: main, operator: In, values: [1, 2]}}
      - {action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}
  template:
    spec: {restartPolicy: Never, containers: [{name: main, image: "app:1"}]}
status: {startTime: "2020-01-01T00:00:00Z", active: 2, ready: 2, terminating: 1, succeeded: 2, failed: 1,
  completedIndexes: 0-1, failedIndexes: "2", uncountedTerminatedPods: {succeeded: [a], failed: [b]}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: done}
spec:
  manualSelector: true
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec: {restartPolicy: Never, containers: [{name: main, image: "app:1"}]}
status:
  startTime: "2020-01-01T00:00:00Z"
  completionTime: "2020-01-01T00:05:00Z"
  succeeded: 1
  conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: failed}
spec:
  template:
    spec: {restartPolicy: Never, containers: [{name: main, image: "app:1"}]}
status:
  startTime: "2020-01-01T00:00:00Z"
  conditions: [{type: FailureTarget, status: "True"}, {type: Failed, status: "True"}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: paused}
spec:
  template:
    spec: {restartPolicy: Never, containers: [{name: main, image: "app:1"}]}
status: {startTime: "2020-01-01T00:05:00Z", conditions: [{type: Suspended, status: "True"}]}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: plain}
spec:
  schedule: "@every 90m"
  jobTemplate:
    spec:
      template:
        spec: {restartPolicy: Never, containers: [{name: main, image: "app:1"}]}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: rich}
spec:
  schedule: 5 1-3/2 ? JAN,jul MON
  timeZone: Europe/Paris
  concurrencyPolicy: Replace
  suspend: true
  startingDeadlineSeconds: 0
  successfulJobsHistoryLimit: 0
  failedJobsHistoryLimit: 2
  jobTemplate:
    metadata: {labels: {app: a}}
    spec:
      completions: 2
      manualSelector: false
      podFailurePolicy: {rules: [{action: Count, onPodConditions: [{type: Ready}]}]}
      template:
        spec: {restartPolicy: Never, containers: [{name: main, image: "app:1"}]}
status: {active: [{kind: Job, name: a}], lastScheduleTime: "2020-01-01T00:00:00Z"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: plain}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rich
  annotations: {note: a}
spec:
  replicas: 3
  paused: true
  minReadySeconds: 5
  progressDeadlineSeconds: 60
  revisionHistoryLimit: 0
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 50%}}
  selector: {matchExpressions: [{key: app, operator: Exists}]}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
status: {replicas: 3, readyReplicas: 2, availableReplicas: 2, updatedReplicas: 3, collisionCount: 1}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: plain}
spec:
  replicas: 2
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
status: {replicas: 2, fullyLabeledReplicas: 2, readyReplicas: 1, observedGeneration: 1}
---
apiVersion: v1
kind: ReplicationController
metadata: {name: plain}
spec:
  replicas: 2
  selector: {app: a}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
status: {replicas: 2, readyReplicas: 1, availableReplicas: 1}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: least}
spec: {minAvailable: 50%, selector: {matchLabels: {app: a}}, unhealthyPodEvictionPolicy: AlwaysAllow}
status:
  disruptionsAllowed: 1
  currentHealthy: 2
  desiredHealthy: 1
  expectedPods: 2
  disruptedPods: {a: "2020-01-01T00:00:00Z"}
  conditions:
    - {type: DisruptionAllowed, status: "True", reason: SufficientPods, message: Fine,
       observedGeneration: 1, lastTransitionTime: "2020-01-01T00:00:00Z"}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: most}
spec: {maxUnavailable: 0, selector: {}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: plain}
spec: {scaleTargetRef: {apiVersion: v1, kind: ReplicationController, name: a}, maxReplicas: 1}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: resources}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}
  minReplicas: 2
  maxReplicas: 5
  metrics:
    - type: ContainerResource
      containerResource: {name: memory, container: main, target: {type: AverageValue, averageValue: 1Gi}}
    - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}}
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 60
      selectPolicy: Min
      tolerance: 50m
      policies: [{type: Pods, value: 1, periodSeconds: 30}]
status:
  currentReplicas: 2
  desiredReplicas: 3
  currentMetrics:
    - {type: ContainerResource, containerResource: {name: memory, container: main, current: {averageValue: 1Mi}}}
    - {type: Resource, resource: {name: cpu, current: {averageUtilization: 70, averageValue: 70m}}}
  conditions: [{type: AbleToScale, status: "True", lastTransitionTime: "2020-01-01T00:00:00Z"}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: custom}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}
  maxReplicas: 5
  metrics:
    - type: Object
      object:
        describedObject: {apiVersion: v1, kind: Service, name: a}
        metric: {name: hits}
        target: {type: Value, value: 2k}
    - type: External
      external:
        metric: {name: queue, selector: {matchLabels: {app: a}}}
        target: {type: AverageValue, averageValue: "30"}
    - {type: Pods, pods: {metric: {name: packets}, target: {type: AverageValue, averageValue: 1k}}}
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: older}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}
  maxReplicas: 5
  targetCPUUtilizationPercentage: 50
status: {currentReplicas: 1, desiredReplicas: 2, currentCPUUtilizationPercentage: 90}
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata:
  name: annotated
  annotations:
    autoscaling.alpha.kubernetes.io/metrics: >-
      [{"type": "Pods", "pods": {"metricName": "packets", "targetAverageValue": "1k"}},
      {"type": "External", "external": {"metricName": "queue", "targetValue": "3"}}]
    autoscaling.alpha.kubernetes.io/behavior: >-
      {"ScaleUp": {"StabilizationWindowSeconds": 5, "SelectPolicy": "Max",
      "Policies": [{"Type": "Pods", "Value": 1, "PeriodSeconds": 30}]},
      "ScaleDown": {"SelectPolicy": "Min", "Policies": [{"Type": "Pods", "Value": 2, "PeriodSeconds": 9}]}}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, maxReplicas: 5}
