{{- $routes := .Values.routes.existingConfigMap | default (and .Values.routes.files (include "hitl-slack.name" .)) }}
{{- $prometheus := dict "prometheus.io/scrape" "true" "prometheus.io/port" (toString .Values.env.HITL_SLACK_PORT) }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "hitl-slack.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels: {{- include "hitl-slack.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "hitl-slack.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{- mergeOverwrite $prometheus .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- with .Values.serviceAccountName }}
      serviceAccountName: {{ . }}
      {{- end }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 20
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "hitl-slack.labels" . | nindent 14 }}
      containers:
        - name: bot
          image: {{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
          envFrom: {{ toJson .Values.extraEnvFrom }}
          env:
            # Always required: replicas that each had a SQLite file would all lead.
            - name: HITL_SLACK_DATABASE_URL
              valueFrom:
                secretKeyRef:
                  name: {{ .Values.secret.name }}
                  key: HITL_SLACK_DATABASE_URL
            {{- range without .Values.secret.keys "HITL_SLACK_DATABASE_URL" }}
            - name: {{ . }}_FILE
              value: /etc/hitl-slack/secrets/{{ . }}
            {{- end }}
            {{- if $routes }}
            - name: HITL_SLACK_CONFIG
              value: /etc/hitl-slack/routes/routes.toml
            {{- end }}
            {{- range $name, $value := .Values.env }}
            - name: {{ $name }}
              value: {{ quote $value }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: http
              containerPort: {{ .Values.env.HITL_SLACK_PORT }}
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 20
            timeoutSeconds: 5
          # Not /readyz: that fails on every replica at once when Airflow is down, and clicks must still be taken then.
          readinessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          lifecycle:
            # In HTTP mode, gives the ingress time to stop sending clicks here.
            preStop:
              exec:
                command: [sleep, "5"]
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          # Whole folders: Kubernetes never updates a file that is mounted by subPath.
          volumeMounts:
            - name: secrets
              mountPath: /etc/hitl-slack/secrets
              readOnly: true
            {{- if $routes }}
            - name: routes
              mountPath: /etc/hitl-slack/routes
              readOnly: true
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: secrets
          secret:
            secretName: {{ .Values.secret.name }}
        {{- if $routes }}
        - name: routes
          configMap:
            name: {{ $routes }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
