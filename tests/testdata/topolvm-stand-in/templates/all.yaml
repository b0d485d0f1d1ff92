{{- $prefix := ternary "topolvm" (print .Release.Name "-topolvm") (eq .Release.Name "topolvm") }}
{{- $labels := dict "app.kubernetes.io/component" "scheduler" "app.kubernetes.io/name" "topolvm" "app.kubernetes.io/instance" .Release.Name }}
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $prefix }}-scheduler-options, namespace: {{ .Release.Namespace }}}
data:
  scheduler-options.yaml: 'listen: localhost:{{ .Values.port }}'
---
apiVersion: apps/v1
kind: {{ .Values.kind }}
metadata: {name: {{ $prefix }}-scheduler, namespace: {{ .Release.Namespace }}}
spec:
  selector: {matchLabels: {{ toJson $labels }}}
  template:
    metadata: {labels: {{ toJson $labels }}}
    spec:
      serviceAccountName: {{ $prefix }}-scheduler
      securityContext: {runAsUser: 10000}
      hostNetwork: true
      tolerations: [{key: {{ .Values.role }}, effect: NoSchedule}]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: {{ .Values.role }}, operator: Exists}]}]
      volumes: [{name: {{ $prefix }}-scheduler-options, configMap: {name: {{ $prefix }}-scheduler-options}}]
      containers:
      - name: topolvm-scheduler
        image: stand-in:{{ .Values.version }}
        command: [/topolvm-scheduler, --config=/etc/topolvm/scheduler-options.yaml]
        args: [--a-flag-of-its-own]
        {{- if .Values.legacy }}
        env: [{name: USE_LEGACY, value: "true"}]
        {{- end }}
        readinessProbe: {httpGet: {host: localhost, port: {{ .Values.port }}, path: /status}}
        livenessProbe: {httpGet: {host: localhost, port: {{ .Values.port }}, path: /status}}
        volumeMounts: [{name: {{ $prefix }}-scheduler-options, mountPath: /etc/topolvm}]
      {{- with .Values.secondContainer }}
      - {name: {{ . }}, image: stand-in}
      {{- end }}
---
# The swap must leave other DaemonSets alone.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: {{ $prefix }}-node, namespace: {{ .Release.Namespace }}}
spec:
  selector: {matchLabels: {app: node}}
  template:
    metadata: {labels: {app: node}}
    spec:
      containers: [{name: node, image: stand-in}]
