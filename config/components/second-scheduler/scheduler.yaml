apiVersion: kubescheduler.config.k8s.io/v1
extenders:
- filterVerb: predicate
  httpTimeout: 5s
  nodeCacheCapable: true
  preemptVerb: preempt
  prioritizeVerb: prioritize
  urlPrefix: http://berth.berth-system.svc
  weight: 1
- httpTimeout: 200ms
  ignorable: true
  nodeCacheCapable: true
  prioritizeVerb: prioritize
  urlPrefix: http://berth.berth-system.svc/same-node
  weight: 5
kind: KubeSchedulerConfiguration
leaderElection:
  resourceName: berth-scheduler
percentageOfNodesToScore: 100
profiles:
- pluginConfig:
  - args:
      ignoredResources:
      - topolvm.io/capacity
    name: NodeResourcesFit
  - args:
      minCandidateNodesPercentage: 100
    name: DefaultPreemption
  schedulerName: berth-scheduler
