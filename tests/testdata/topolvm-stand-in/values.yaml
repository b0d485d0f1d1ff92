version: "1"
kind: DaemonSet
port: 9251
legacy: false
# The label of the nodes that run kube-scheduler, and the key of their taint.
role: node-role.kubernetes.io/control-plane
secondContainer: ""
