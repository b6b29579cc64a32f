# Run ./make-secrets, name your survey in settings/skysieve.toml, and then: docker compose up --detach --build
x-skysieve: &skysieve
  build: {context: .., dockerfile: deploy/Dockerfile}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes:
    - ./settings:/etc/skysieve:ro
    - skysieve:/var/lib/skysieve
  secrets: [kafka-certificate]

x-client: &client
  SKYSIEVE_CONFIG: /etc/skysieve/skysieve.toml
  SKYSIEVE_OUTPUT__BOOTSTRAP: kafka:9093
  SKYSIEVE_OUTPUT__KAFKA: '{"ssl.ca.location": "/run/secrets/kafka-certificate"}'

x-lasting: &lasting
  restart: unless-stopped
  logging: {driver: local} # which rotates

services:
  kafka:
    <<: *lasting
    image: apache/kafka:4.1.2
    command:
      - bash
      - -ec
      - |
        /opt/kafka/bin/kafka-storage.sh format -c /etc/kafka/secure.properties -t "$$CLUSTER_ID" --ignore-formatted
        exec /opt/kafka/bin/kafka-server-start.sh /etc/kafka/secure.properties
    environment:
      CLUSTER_ID: ${KAFKA_CLUSTER_ID:?run ./make-secrets}
      PUBLIC_HOST: ${KAFKA_HOST:?run ./make-secrets}
    ports: ["${KAFKA_BIND:-127.0.0.1}:9092:9092"]
    volumes:
      - ./kafka/secure.properties:/etc/kafka/secure.properties:ro
      - kafka:/var/lib/kafka/data
    secrets: [kafka-key]
    stop_grace_period: 1m
    healthcheck:
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/9094"]
      interval: 5s
      retries: 30

  accounts:
    <<: *skysieve
    network_mode: service:kafka # the only way to its administrator's port
    entrypoint: [env]
    command:
      - sh
      - -ec
      - |
        skysieve access grant broker --role broker --password-env BROKER_PASSWORD
        skysieve access grant archive --password-env ARCHIVE_PASSWORD
    environment:
      SKYSIEVE_CONFIG: /etc/skysieve/skysieve.toml
      SKYSIEVE_OUTPUT__BOOTSTRAP: 127.0.0.1:9094
      BROKER_PASSWORD: ${KAFKA_BROKER_PASSWORD:?run ./make-secrets}
      ARCHIVE_PASSWORD: ${KAFKA_ARCHIVE_PASSWORD:?run ./make-secrets}
    depends_on:
      kafka: {condition: service_healthy}

  postgres:
    <<: *lasting
    image: postgres:15
    environment:
      POSTGRES_USER: skysieve
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run ./make-secrets}
    volumes: ["postgres:/var/lib/postgresql/data"]
    shm_size: 256mb
    stop_grace_period: 1m
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, skysieve]
      interval: 5s
      retries: 30

  broker: # add workers with --scale broker=N
    <<: [*skysieve, *lasting]
    command: [run]
    environment:
      <<: *client
      SKYSIEVE_OUTPUT__USERNAME: broker
      SKYSIEVE_OUTPUT__PASSWORD: ${KAFKA_BROKER_PASSWORD:?run ./make-secrets}
      SKYSIEVE_STORE: postgresql://skysieve@postgres:5432/skysieve
      PGPASSWORD: ${POSTGRES_PASSWORD:?run ./make-secrets}
      SKYSIEVE_METRICS__HOST: 0.0.0.0 # the stack's own network: the port is not published
      SKYSIEVE_LOG_FORMAT: json
      SKYSIEVE_ZTF__PASSWORD: # each is passed on if .env has it
      SKYSIEVE_RUBIN__PASSWORD:
      SKYSIEVE_ATLAS__PASSWORD:
      SKYSIEVE_ATLAS__API__PASSWORD:
      SKYSIEVE_NOTICES__PASSWORD:
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/readyz')"]
      interval: 15s
      start_period: 5m
    depends_on:
      accounts: {condition: service_completed_successfully}
      postgres: {condition: service_healthy}

  periods:
    <<: [*skysieve, *lasting]
    command: [stars, periods]
    environment:
      SKYSIEVE_CONFIG: /etc/skysieve/skysieve.toml
      SKYSIEVE_STORE: postgresql://skysieve@postgres:5432/skysieve
      PGPASSWORD: ${POSTGRES_PASSWORD:?run ./make-secrets}
      SKYSIEVE_LOG_FORMAT: json
    depends_on:
      broker: {condition: service_healthy} # which makes the store

  archive:
    <<: [*skysieve, *lasting]
    command: [archive]
    environment:
      <<: *client
      SKYSIEVE_OUTPUT__USERNAME: archive
      SKYSIEVE_OUTPUT__PASSWORD: ${KAFKA_ARCHIVE_PASSWORD:?run ./make-secrets}
      SKYSIEVE_LOG_FORMAT: json
    stop_grace_period: 30s
    depends_on:
      accounts: {condition: service_completed_successfully}

  review: # it needs an account first: see docs/operations.md
    <<: [*skysieve, *lasting]
    profiles: [review]
    command: [review, --host, 0.0.0.0]
    environment:
      SKYSIEVE_CONFIG: /etc/skysieve/skysieve.toml
      SKYSIEVE_STORE: postgresql://skysieve@postgres:5432/skysieve
      PGPASSWORD: ${POSTGRES_PASSWORD:?run ./make-secrets}
    ports: ["127.0.0.1:8465:8465"]
    depends_on:
      postgres: {condition: service_healthy}

  prometheus:
    <<: *lasting
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=45d # some alarms look back a month
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    <<: *lasting
    image: grafana/grafana:12.1.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run ./make-secrets}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/skysieve.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

secrets:
  kafka-key: {file: ./secrets/kafka-key.pem}
  kafka-certificate: {file: ./secrets/kafka.crt}

volumes: {kafka: {}, postgres: {}, skysieve: {}, prometheus: {}, grafana: {}}
