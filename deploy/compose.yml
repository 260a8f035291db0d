# Duet's production shape on one machine. This file has never been run: see docs/operations.md.
name: duet

x-duet: &duet
  build: { context: .., dockerfile: deploy/Dockerfile }
  init: true
  restart: unless-stopped
  # Longer than limits.shutdown_grace.
  stop_grace_period: 30s
  env_file: .env
  environment:
    DUET_DATABASE_URL: postgres://duet:${POSTGRES_PASSWORD:?Set it in deploy/.env}@postgres/duet
    DUET_SECRET_KEY: ${DUET_SECRET_KEY:?Set it in deploy/.env}
    DUET_PUBLIC_URL: ${DUET_PUBLIC_URL:-http://localhost:8080}
    DUET_TEMPORAL_UI_URL: http://localhost:8233
    TEMPORAL_ADDRESS: temporal:7233
  volumes: ["./config:/etc/duet:ro"]
  depends_on:
    postgres: { condition: service_healthy }
    temporal: { condition: service_healthy }

services:
  server:
    <<: *duet
    command: serve --host 0.0.0.0 --metrics-port 9464 --metrics-host 0.0.0.0
    ports: ["127.0.0.1:8080:8080"]
    # The server runs both runtimes too, and bubblewrap needs user namespaces, which Docker's profiles withhold.
    security_opt: &sandbox [seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]

  worker:
    <<: *duet
    command: worker --metrics-port 9464 --metrics-host 0.0.0.0
    deploy: { replicas: 2 }
    security_opt: *sandbox

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: duet
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck: { test: pg_isready --host localhost --username duet, interval: 2s, retries: 30 }

  # Temporal's dev server. In production, remove it and point TEMPORAL_ADDRESS at a cluster or at Temporal Cloud.
  temporal:
    image: temporalio/temporal
    restart: unless-stopped
    command: server start-dev --ip 0.0.0.0 --db-filename /home/temporal/temporal.db
    ports: ["127.0.0.1:8233:8233"]
    volumes: ["temporal:/home/temporal"]
    healthcheck: { test: temporal operator cluster health, interval: 2s, retries: 30 }

volumes:
  postgres:
  temporal:
