# kube-scheduler asks about one pod at a time, so the minimum matters more than the maximum.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: berth
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: berth}
  minReplicas: 2
  maxReplicas: 5
  metrics:
  - type: ContainerResource
    containerResource:
      name: cpu
      container: function
      target: {type: Utilization, averageUtilization: 80}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: berth
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: berth}
