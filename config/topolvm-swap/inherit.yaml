# Cuts the overlay's DaemonSet down to a patch. What is removed here depends on the
# release's name or values, so it stays as TopoLVM's chart rendered it.
- {op: remove, path: /spec/selector}
- {op: remove, path: /spec/template/metadata}
- {op: remove, path: /spec/template/spec/affinity}
- {op: remove, path: /spec/template/spec/tolerations}
- {op: remove, path: /spec/template/spec/priorityClassName}
- {op: remove, path: /spec/template/spec/volumes}
- {op: remove, path: /spec/template/spec/containers/0/volumeMounts}
- {op: remove, path: /spec/template/spec/containers/0/readinessProbe/httpGet/host}
- {op: remove, path: /spec/template/spec/containers/0/readinessProbe/httpGet/port}
- {op: remove, path: /spec/template/spec/containers/0/livenessProbe/httpGet/host}
- {op: remove, path: /spec/template/spec/containers/0/livenessProbe/httpGet/port}
