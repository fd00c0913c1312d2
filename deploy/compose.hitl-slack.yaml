# Copy this next to Airflow's official docker-compose.yaml, write hitl-slack.env there, and run
#   docker compose -f docker-compose.yaml -f compose.hitl-slack.yaml up -d
services:
  hitl-slack:
    image: hitl-slack:0.1.0
    # Not .env, which Airflow's file uses for its own settings.
    env_file: hitl-slack.env
    environment:
      AIRFLOW_HOST: http://airflow-apiserver:8080
      AIRFLOW_PUBLIC_URL: ${AIRFLOW_PUBLIC_URL:-http://localhost:8080}
      HITL_SLACK_PORT: "3000"
    volumes:
      - hitl-slack-data:/data
    depends_on:
      airflow-apiserver:
        condition: service_healthy
    restart: unless-stopped
    stop_grace_period: 15s
    init: true
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  hitl-slack-data:
