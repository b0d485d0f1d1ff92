{{- if .Values.scheduler.enabled }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "berth.clusterName" . | quote }}
  labels: {{ include "berth.labels" . }}
  {{- with .Values.webhook.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
webhooks:
- name: route.berth.local
  # A pod is created whether or not berth answers.
  failurePolicy: Ignore
  {{- include "berth.webhook" . | nindent 2 }}
  {{- if eq .Values.routing.pods "needed" }}
  matchConditions:
  - name: can-need-berth
    expression: |-
      {{- include "berth.canNeedBerth" . | nindent 6 }}
  {{- end }}
{{- range list "second" "third" }}
# The API server repeats no call, so one that a dying replica drops would leave the pod to the default scheduler.
- name: {{ . }}-try.berth.local
  failurePolicy: Ignore
  {{- include "berth.webhook" $ | nindent 2 }}
  matchConditions:
  - name: unrouted
    expression: |-
      {{- include "berth.unrouted" $ | nindent 6 }}
  - name: has-claims-or-keeps-room
    expression: |-
      {{- include "berth.hasClaims" $ | nindent 6 }}
      || object.metadata.?annotations[?'berth.local/job-requests'].hasValue()
{{- end }}
{{- if .Values.waitForBerth }}
- name: wait.berth.local
  # Otherwise such a pod would go unrouted, and the default scheduler would place it.
  failurePolicy: Fail
  {{- include "berth.webhook" . | nindent 2 }}
  matchConditions:
  - name: unrouted
    expression: |-
      {{- include "berth.unrouted" . | nindent 6 }}
  - name: has-claims
    expression: |-
      {{- include "berth.hasClaims" . | nindent 6 }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "berth.metadata" (list . "-webhook") | nindent 2 }}
spec:
  selector: {{ include "berth.labels" . }}
  ports:
  - {name: https, port: 443, targetPort: 9443}
{{- if not .Values.webhook.secretName }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "berth.metadata" (list . "-webhook") | nindent 2 }}
type: kubernetes.io/tls
data:
  {{- include "berth.certificate" . | fromJson | toYaml | nindent 2 }}
{{- end }}
{{- end }}
