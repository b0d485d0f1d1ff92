apiVersion: v2
name: berth
description: A kube-scheduler extender that places pods where their local disk fits, and CI jobs beside their runner.
type: application
version: 0.3.0
appVersion: "0.3.0"
kubeVersion: ">=1.30.0-0"
