{{/*
What `berth scheduler-config --relay --scheduler-name NAME --same-node` prints,
with the Lease in the release's namespace.
*/}}
{{- define "berth.schedulerConfig" -}}
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection:
  resourceName: {{ include "berth.schedulerName" . | quote }}
  resourceNamespace: {{ quote .Release.Namespace }}
percentageOfNodesToScore: 100
profiles:
- schedulerName: {{ include "berth.schedulerName" . | quote }}
  pluginConfig:
  - name: NodeResourcesFit
    args:
      ignoredResources:
      - {{ include "berth.topolvmDomain" . }}/capacity
  - name: DefaultPreemption
    args:
      minCandidateNodesPercentage: 100
extenders:
- urlPrefix: http://{{ include "berth.relayAddress" . }}
  filterVerb: predicate
  prioritizeVerb: prioritize
  preemptVerb: preempt
  weight: 1
  nodeCacheCapable: true
  httpTimeout: 10s
- urlPrefix: http://{{ include "berth.relayAddress" . }}/same-node
  prioritizeVerb: prioritize
  weight: 5
  nodeCacheCapable: true
  httpTimeout: 10s
{{- end }}

{{/* The cluster's version without a vendor's suffix, such as -eks-4096722 or +k3s1, which Kubernetes' own images lack. */}}
{{- define "berth.schedulerImage" -}}
{{- $image := .Values.scheduler.image -}}
{{ $image.repository }}:{{ include "berth.text" ($image.tag | default (print "v" (regexFind "[0-9]+\\.[0-9]+\\.[0-9]+" .Capabilities.KubeVersion.Version))) }}
{{- end }}
