{{- with .Values.ingress }}
{{- if .host }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "hitl-slack.metadata" $ | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ . }}
  {{- end }}
  {{- if .tlsSecretName }}
  tls:
    - hosts: [{{ quote .host }}]
      secretName: {{ .tlsSecretName }}
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          # This path alone: the port's other endpoints take no login.
          - path: /slack/events
            pathType: Exact
            backend:
              service:
                name: {{ include "hitl-slack.name" $ }}
                port:
                  name: http
{{- end }}
{{- end }}
