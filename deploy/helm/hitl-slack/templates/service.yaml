apiVersion: v1
kind: Service
metadata: {{- include "hitl-slack.metadata" . | nindent 2 }}
spec:
  selector: {{- include "hitl-slack.labels" . | nindent 4 }}
  ports:
    - name: http
      port: 80
      targetPort: http
