{{- /* This file makes no object. It refuses the values that the schema cannot judge, or cannot explain. */ -}}
{{- $v := .Values }}
{{- if not $v.image.repository }}
{{- fail "image.repository is not set: push the image with `make push REPOSITORY=REGISTRY/berth`, and pass --set image.repository=REGISTRY/berth" }}
{{- end }}

{{- range $key, $value := dict "autoscaler" "autoscaler.name" "route-to" "scheduler.name" "route-jobs-to" "scheduler.name" "route-lease" "scheduler.name" "route-pods" "routing.pods" "tls-cert-file" "webhook.secretName" "tls-key-file" "webhook.secretName" "extender-token-file" "token.secretName" "outage-grace" "relay.outageGrace" }}
{{- if hasKey $v.settings $key }}
{{- fail (printf "settings.%s is the chart's to set: use the value %s" $key $value) }}
{{- end }}
{{- end }}
{{- range list "listen" "feed" "snapshot" "events-listen" "metrics-listen" "webhook-listen" "kubeconfig" "sink" "lease" "advertise" "wake-object" "placeholder-namespace" "upstream" }}
{{- if hasKey $v.settings . }}
{{- fail (printf "settings.%s is the chart's to set, because its Services, probes and roles depend on it: remove it" .) }}
{{- end }}
{{- end }}
{{- range $v.env }}
{{- with get (dict "USE_LEGACY" "useLegacy" "ACTIONS_RUNNER_SAME_NODE_PREFERENCE" "sameNode" "GOMEMLIMIT" "function.goMemLimit or sidecar.goMemLimit") .name }}
{{- fail (printf "env has a variable that is the chart's to set: use the value %s" .) }}
{{- end }}
{{- end }}

{{- if not $v.scheduler.enabled }}
{{- if $v.waitForBerth }}
{{- fail "waitForBerth needs scheduler.enabled: beside the cluster's own scheduler, run the relay with --outage-grace=forever" }}
{{- end }}
{{- if $v.scheduler.packing }}
{{- fail "scheduler.packing needs scheduler.enabled: for a scheduler of your own, use berth scheduler-config --packing" }}
{{- end }}
{{- if or $v.routing.namespaces $v.routing.namespaceSelector }}
{{- fail "routing needs scheduler.enabled: without the second scheduler no pod is routed" }}
{{- end }}
{{- end }}
{{- if or (eq $v.scheduler.name "default-scheduler") (eq (include "berth.schedulerName" .) (include "berth.name" .)) (eq $v.scheduler.name "kube-scheduler") }}
{{- fail (printf "scheduler.name cannot be %s, which the default scheduler or berth's own Lease has" $v.scheduler.name) }}
{{- end }}
{{- if eq $v.scheduler.name "berth-placeholder" }}
{{- fail "scheduler.name cannot be berth-placeholder: that scheduler would start the placeholder pods" }}
{{- end }}
{{- if and $v.autoscaler.name (eq .Release.Namespace (include "berth.placeholderNamespace" .)) }}
{{- fail (printf "no pod can run in the namespace %s while autoscaler.name is set: install berth in another" .Release.Namespace) }}
{{- end }}
{{- range list "app.kubernetes.io/name" "app.kubernetes.io/instance" }}
{{- if hasKey ($v.podLabels | default dict) . }}
{{- fail (printf "podLabels has %s, by which the chart's objects select its pods: remove it" .) }}
{{- end }}
{{- end }}
{{- range $v.scheduler.extraArgs }}
{{- if regexMatch "^--(config|leader-elect|leader-elect-resource-[a-z]+|secure-port|bind-address)(=|$)" (replace "_" "-" .) }}
{{- fail (printf "scheduler.extraArgs has %s, which the chart's routing or probes depend on: remove it" .) }}
{{- end }}
{{- end }}
{{- if has "kube-system" $v.routing.namespaces }}
{{- fail "routing.namespaces has kube-system, whose pods are never routed: remove it" }}
{{- end }}

{{- if and $v.webhook.caBundle (not $v.webhook.secretName) }}
{{- fail "webhook.caBundle needs webhook.secretName, the Secret with the certificate that this CA signed" }}
{{- end }}
{{- if and $v.webhook.caBundle (not (contains "-----BEGIN CERTIFICATE-----" $v.webhook.caBundle)) }}
{{- fail "webhook.caBundle is not PEM: pass it with --set-file webhook.caBundle=ca.crt, without base64" }}
{{- end }}
{{- if and $v.webhook.secretName (not $v.webhook.caBundle) (not $v.webhook.annotations) }}
{{- fail "webhook.secretName needs webhook.caBundle, or webhook.annotations that have the CA injected" }}
{{- end }}

{{- if $v.knative.enabled }}
{{- if gt (int $v.replicas) (int $v.knative.maxReplicas) }}
{{- fail "replicas is more than knative.maxReplicas" }}
{{- end }}
{{- if or $v.service.clusterIP $v.networkPolicy.schedulerCIDRs }}
{{- fail "service.clusterIP and networkPolicy.schedulerCIDRs do not apply with knative.enabled: calls come through Knative's gateway" }}
{{- end }}
{{- end }}
