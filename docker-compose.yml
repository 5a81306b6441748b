# docs/deployment.md has the first steps, and .env.example the settings.
name: opverdict

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local  # it rotates

x-opverdict: &opverdict
  <<: *service
  build: .
  init: false  # Docker's would show its secrets to a build under test; opverdict reaps orphans itself
  cap_drop: [ALL]

x-config: &config ./config:/etc/opverdict:ro,z

x-environment: &environment
  OPVERDICT_HOME: /data
  OPVERDICT_CONFIG: /etc/opverdict/opverdict.toml
  OPVERDICT_PUBLIC_URL: ${OPVERDICT_PUBLIC_URL:-}
  OPVERDICT_KEEP_DAYS: ${OPVERDICT_KEEP_DAYS:-}
  OPVERDICT_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
  OPVERDICT_LOG_LEVEL: ${OPVERDICT_LOG_LEVEL:-info}

x-worker: &worker
  <<: *opverdict
  environment:
    <<: *environment
    OPVERDICT_URL: http://web:8000
    # Not marked as required, because the service has to start before it can make one.
    OPVERDICT_TOKEN: ${OPVERDICT_WORKER_TOKEN:-}
  stop_grace_period: 30s
  healthcheck:
    # `env -i` drops the secrets. The file is not in the volume, which the replicas of a worker share.
    test: [CMD, env, -i, /bin/sh, -c, "/usr/bin/find /tmp/heartbeat -newermt '30 seconds ago' | /bin/grep -q ."]
    interval: 10s
    start_period: 60s
  depends_on:
    web: {condition: service_healthy}
    redis: {condition: service_healthy}

services:
  postgres:
    <<: *service
    image: postgres:15
    user: postgres
    environment:
      POSTGRES_USER: opverdict
      POSTGRES_DB: opverdict
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [database]
    shm_size: 256m
    healthcheck:
      # Over TCP: while the image sets up a new database, a server answers on the local socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --port=5432, --username=opverdict]
      interval: 5s
      start_period: 60s

  redis:
    <<: *service
    image: redis:7
    user: redis
    # It only wakes workers, and is refilled from the database, so it saves nothing.
    command: [redis-server, --port, "6379", --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    healthcheck:
      test: [CMD, redis-cli, -e, -p, "6379", ping]
      interval: 5s

  web:
    <<: *opverdict
    command: [opverdict, serve, --host, 0.0.0.0, --port, "8000"]
    env_file: [{path: .env, required: false}]  # for the secrets of alerts, which no other container gets
    environment:
      <<: *environment
      OPVERDICT_WORKER_TOKEN: ""
      OPVERDICT_DATABASE_URL: postgresql://opverdict:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/opverdict
    ports: ["${OPVERDICT_LISTEN:-127.0.0.1:8000}:8000"]
    volumes: ["web:/data", *config]
    networks: [default, database]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz', timeout=5)"]
      interval: 10s
      start_period: 120s
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}

  worker:
    <<: *worker
    command: [opverdict, worker, -e, cpu, -e, reference, --heartbeat-file, /tmp/heartbeat]
    volumes: ["worker:/data", *config]

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    command: [opverdict, worker, -e, cuda, --heartbeat-file, /tmp/heartbeat]
    volumes: ["gpu-worker:/data", *config]
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}

networks:
  default:
  database:  # workers run foreign code, and are not on it
    internal: true

volumes:
  postgres:
  web:
  worker:
  gpu-worker:
