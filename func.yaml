# For func deploy, after kubectl apply -k config/base. A function has one container,
# so the informer runs inside it. knative/ has the two-container Service.
specVersion: 0.36.0
name: berth
runtime: go
created: 2026-12-25T00:00:00Z
namespace: berth-system
invoke: http
build:
  builder: s2i
run:
  envs:
  - {name: BERTH_FEED, value: informer}
  - {name: BERTH_LEASE, value: berth-system/berth}
  - {name: BERTH_WAKE_OBJECT, value: berth-system/berth-wake}
  - {name: BERTH_METRICS_LISTEN, value: ":9253"}
  - {name: GOGC, value: "40"}
  - {name: GOMEMLIMIT, value: 1000MiB}
deploy:
  serviceAccountName: berth
  labels:
  - {key: app.kubernetes.io/name, value: berth}
  - {key: networking.knative.dev/visibility, value: cluster-local}
  options:
    # func cannot set target-burst-capacity: it copies annotations onto the Service, where Knative
    # refuses that one. A target above the default burst capacity of 211 keeps the activator out of
    # the request path instead, and at 1% of it a replica is added for every 2.8 requests in flight.
    scale: {min: 2, max: 5, metric: concurrency, target: 280, utilization: 1}
    resources:
      requests: {cpu: 350m, memory: 400Mi}
      limits: {memory: 1280Mi}
  healthEndpoints:
    liveness: /health/liveness
    readiness: /health/readiness
