{{- $name := include "berth.tokenSecret" . }}
{{- $stillUsed := and (eq $name (print (include "berth.name" .) "-token")) (include "berth.ownsToken" .) }}
{{- if and $name (or (not (.Values.token | default dict).secretName) $stillUsed) }}
# An upgrade keeps the token that the cluster has.
apiVersion: v1
kind: Secret
metadata:
  {{- include "berth.metadata" (list . "-token") | nindent 2 }}
data:
  token: {{ dig "data" "token" "" (lookup "v1" "Secret" .Release.Namespace $name) | default (randAlphaNum 40 | b64enc) | quote }}
{{- end }}
