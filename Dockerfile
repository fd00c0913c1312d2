ARG BASE=python:3.13-slim

# hadolint ignore=DL3006
FROM ${BASE} AS build
WORKDIR /source
# The sandbox holds a link to manifest.yaml, which the build follows.
COPY pyproject.toml README.md LICENSE manifest.yaml ./
COPY notifiers notifiers
COPY bot bot
COPY demo demo
RUN python -m venv --without-pip /opt/hitl-slack \
    && python -m pip --python /opt/hitl-slack/bin/python install --no-cache-dir ".[bot]"

# hadolint ignore=DL3006
FROM ${BASE}
RUN useradd --uid 10001 --user-group --home-dir /data --no-create-home hitl-slack \
    && install -d -o 10001 -g 0 -m 770 /data
COPY --from=build /opt/hitl-slack /opt/hitl-slack
ENV PATH=/opt/hitl-slack/bin:$PATH \
    HITL_SLACK_PORT=3000
USER 10001:10001
# The default SQLite file is made in the working directory, and the bot writes nowhere else.
WORKDIR /data
VOLUME /data
EXPOSE 3000
HEALTHCHECK --interval=30s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import http.client, os; bot = http.client.HTTPConnection('127.0.0.1', int(os.environ['HITL_SLACK_PORT'])); bot.request('GET', '/healthz'); raise SystemExit(bot.getresponse().status != 200)"]
ENTRYPOINT ["hitl-slack"]
CMD ["run"]
