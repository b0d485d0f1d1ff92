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
{{- $qps := .Values.scheduler.qps | default 500 | int }}
clientConnection: {qps: {{ $qps }}, burst: {{ $qps }}}
profiles:
- schedulerName: {{ include "berth.schedulerName" . | quote }}
  {{- with include "berth.jobsProfile" . }}
  {{- include "berth.pluginConfig" $ | nindent 2 }}
- schedulerName: {{ quote . }}
  {{- end }}
  percentageOfNodesToScore: 100
  {{- include "berth.pluginConfig" . | nindent 2 }}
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

{{- define "berth.pluginConfig" -}}
pluginConfig:
- name: NodeResourcesFit
  args:
    ignoredResources:
    - {{ include "berth.topolvmDomain" . }}/capacity
    {{- if .Values.scheduler.packing }}
    scoringStrategy: {type: MostAllocated}
    {{- end }}
- name: DefaultPreemption
  args:
    minCandidateNodesPercentage: 100
{{- end }}

{{/*
The cluster's version without a vendor's suffix, such as -eks-4096722 or +k3s1, which Kubernetes' own images lack.
AKS counts its long-term patches from 100. Those get a late patch that Kubernetes has released.
*/}}
{{- define "berth.schedulerImage" -}}
{{- $image := .Values.scheduler.image -}}
{{- $version := semver (regexFind "[0-9]+\\.[0-9]+(\\.[0-9]+)?" .Capabilities.KubeVersion.Version) -}}
{{- $patch := $version.Patch -}}
{{- if ge (int $patch) 100 -}}
{{- $patch = dig (toString $version.Minor) 0 (dict "30" 14 "31" 13 "32" 13 "33" 13 "34" 13 "35" 12) -}}
{{- end -}}
{{ $image.repository }}:{{ include "berth.text" ($image.tag | default (printf "v%d.%d.%d" $version.Major $version.Minor $patch)) }}
{{- end }}

{{- define "berth.onOpenShift" -}}
{{ if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}true{{ end }}
{{- end }}
