{{- with .Values.routes.files }}
{{- if $.Values.routes.existingConfigMap }}
{{- fail "routes.files and routes.existingConfigMap are both set: keep one" }}
{{- end }}
{{- if not (hasKey . "routes.toml") }}
{{- fail "routes.files has no routes.toml: give that name to the file that the bot starts from" }}
{{- end }}
{{- range $name, $_ := . }}
{{- if not (regexMatch "^[\\w.-]+$" $name) }}
{{- fail (printf "routes.files: a ConfigMap cannot hold %q: use only letters, digits, '-', '_' and '.', with no folder" $name) }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "hitl-slack.metadata" $ | nindent 2 }}
data: {{- toYaml . | nindent 2 }}
{{- end }}
