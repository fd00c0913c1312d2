apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "hitl-slack.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "hitl-slack.labels" . | nindent 6 }}
