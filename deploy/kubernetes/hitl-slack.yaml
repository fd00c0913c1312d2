# Two replicas on PostgreSQL. They need a Secret named hitl-slack: see docs/deploying.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: hitl-slack
data:
  routes.toml: |
    [[route]]
    channel = "#approvals"
    approvers = ["@release-managers"]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hitl-slack
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: hitl-slack
  template:
    metadata:
      labels:
        app.kubernetes.io/name: hitl-slack
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "3000"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 20
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: hitl-slack
      containers:
        - name: bot
          image: hitl-slack:0.1.0 # as pushed to your registry
          envFrom:
            - secretRef:
                name: hitl-slack
          env:
            - name: AIRFLOW_HOST
              value: http://airflow-api-server:8080
            - name: AIRFLOW_PUBLIC_URL
              value: https://airflow.example.com
            - name: HITL_SLACK_CONFIG
              value: /etc/hitl-slack/routes.toml
            # Named, so that no pod starts without it: replicas that each had a SQLite file would all lead.
            - name: HITL_SLACK_DATABASE_URL
              valueFrom:
                secretKeyRef:
                  name: hitl-slack
                  key: HITL_SLACK_DATABASE_URL
          ports:
            - name: http
              containerPort: 3000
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
          resources:
            requests: { cpu: 100m, memory: 192Mi }
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: routes
              mountPath: /etc/hitl-slack
              readOnly: true
      volumes:
        - name: routes
          configMap:
            name: hitl-slack
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hitl-slack
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: hitl-slack
