{{/*
The data of the webhook's Secret, as JSON: what the cluster already has, or else a new certificate.
It is made once and kept on the root, so that the Secret, the caBundle and the checksum agree.
*/}}
{{- define "berth.certificate" -}}
{{- if not (hasKey . "berthCertificate") -}}
{{- $name := print (include "berth.name" .) "-webhook" -}}
{{- $data := pick (dig "data" dict (lookup "v1" "Secret" .Release.Namespace $name)) "ca.crt" "tls.crt" "tls.key" -}}
{{- if lt (len $data) 3 -}}
{{- $ca := genCA "berth webhook CA" 3650 -}}
{{- $pair := genSignedCert "berth webhook" nil (list (printf "%s.%s.svc" $name .Release.Namespace)) 3650 $ca -}}
{{- $data = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) -}}
{{- end -}}
{{- $_ := set . "berthCertificate" $data -}}
{{- end -}}
{{ toJson .berthCertificate }}
{{- end }}

{{/* The CA that the API server is to trust, in base64. It is empty if something else injects it. */}}
{{- define "berth.caBundle" -}}
{{- if .Values.webhook.secretName -}}
{{ b64enc .Values.webhook.caBundle }}
{{- else -}}
{{ get (include "berth.certificate" . | fromJson) "ca.crt" }}
{{- end -}}
{{- end }}
