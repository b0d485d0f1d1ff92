{{- if .Values.scheduler.enabled }}
{{- if ne .Values.routing.pods "none" }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "berth.webhookConfigurationName" . | quote }}
  labels: {{ include "berth.labels" . }}
  {{- /* AKS would add to the namespaceSelector, which conflicts with Helm 4's next apply. */}}
  annotations: {{ merge (dict) (.Values.webhook.annotations | default dict) (dict "admissions.enforcer/disabled" "true") | toJson }}
webhooks:
- name: route.berth.local
  # A pod is created whether or not berth answers.
  failurePolicy: Ignore
  {{- include "berth.webhook" . | nindent 2 }}
  {{- if eq .Values.routing.pods "needed" }}
  - name: can-need-berth
    expression: |-
      {{- include "berth.canNeedBerth" . | nindent 6 }}
  {{- end }}
{{- range list "second" "third" }}
# The API server repeats no call, so one that a dying replica drops would leave the pod to the default scheduler.
- name: {{ . }}-try.berth.local
  failurePolicy: Ignore
  {{- include "berth.webhook" $ | nindent 2 }}
  - name: unrouted
    expression: |-
      {{- include "berth.unrouted" $ | nindent 6 }}
  - name: storage-pod-runner-or-job
    expression: |-
      {{- include "berth.hasClaims" $ | nindent 6 }}
      || object.metadata.?annotations[?'berth.local/job-requests'].hasValue()
      || object.metadata.?labels[?'runner-pod'].hasValue()
{{- end }}
{{- if .Values.waitForBerth }}
- name: wait.berth.local
  # Otherwise such a pod would go unrouted, and the default scheduler would place it.
  failurePolicy: Fail
  {{- include "berth.webhook" . | nindent 2 }}
  - name: unrouted
    expression: |-
      {{- include "berth.unrouted" . | nindent 6 }}
  - name: has-claims
    expression: |-
      {{- include "berth.hasClaims" . | nindent 6 }}
{{- end }}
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
