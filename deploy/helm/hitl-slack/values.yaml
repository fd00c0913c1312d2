image:
  # As pushed to your registry.
  repository: hitl-slack
  # Left empty, the chart's appVersion.
  tag: ""
imagePullSecrets: []

replicas: 2

# Settings that are not secret, by their names in docs/settings.md. A change restarts the pods.
env:
  HITL_SLACK_PORT: 3000

secret:
  # A Secret that you make. It must have HITL_SLACK_DATABASE_URL, and each key below.
  name: hitl-slack
  # Each is mounted as a file and named in KEY_FILE, so it can be rotated with no restart.
  keys: [SLACK_BOT_TOKEN, SLACK_APP_TOKEN, AIRFLOW_USERNAME, AIRFLOW_PASSWORD]

routes:
  # File name -> TOML. They share one folder, and the bot starts from routes.toml. A change restarts no pod.
  files: {}
  # In place of `files`: a ConfigMap of your own that has a routes.toml.
  existingConfigMap: ""

# For HTTP mode only. Socket Mode needs no way in.
ingress:
  host: ""
  className: ""
  tlsSecretName: ""
  annotations: {}

resources:
  requests: { cpu: 100m, memory: 192Mi }
  limits: { memory: 512Mi }

# These go into the pod as Kubernetes spells them.
extraEnv: []
extraEnvFrom: []
extraVolumes: []
extraVolumeMounts: []
serviceAccountName: ""
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
