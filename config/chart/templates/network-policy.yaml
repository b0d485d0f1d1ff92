{{- if .Values.networkPolicy.enabled }}
# Without the token, this policy is all that guards the extender's routes.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "berth.metadata" (list . "") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{ include "berth.labels" . }}
  policyTypes: [Ingress]
  ingress:
  - ports: [{port: 8000}]
    {{- if or .Values.scheduler.enabled .Values.knative.enabled .Values.networkPolicy.schedulerCIDRs }}
    from:
    - podSelector:
        matchLabels: {{ include "berth.labels" . }}
    {{- if .Values.scheduler.enabled }}
    - podSelector:
        matchLabels: {{ include "berth.schedulerLabels" . }}
    {{- end }}
    {{- range .Values.networkPolicy.schedulerCIDRs }}
    - ipBlock: {cidr: {{ quote . }}}
    {{- end }}
    {{- end }}
  # Metrics.
  - ports: [{port: 9253}]
  {{- if .Values.scheduler.enabled }}
  # The webhook. A managed API server has no address that a policy could name.
  - ports: [{port: 9443}]
  {{- end }}
  {{- if .Values.knative.enabled }}
  # Knative's queue-proxy. Naming the gateway would guard nothing, since any pod can call through it.
  - ports: [{port: 8012}, {port: 8013}, {port: 8022}, {port: 8112}, {port: 9090}, {port: 9091}]
  {{- end }}
{{- if .Values.scheduler.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "berth.schedulerMetadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{ include "berth.schedulerLabels" . }}
  policyTypes: [Ingress]
  ingress:
  # The health and metrics of the relay, and of kube-scheduler. The relay takes calls on loopback only.
  - ports: [{port: 9255}, {port: 10259}]
{{- end }}
{{- end }}
