{{- define "hitl-slack.name" -}}
{{- contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "hitl-slack.labels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "hitl-slack.metadata" -}}
name: {{ include "hitl-slack.name" . }}
labels: {{- include "hitl-slack.labels" . | nindent 2 }}
{{- end }}
