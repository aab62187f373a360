# Once:  echo "STREAMSIM_API_KEY=$(openssl rand -hex 16)" | tee -a .env && chmod 600 .env
# Then:  docker compose up [--scale worker=2]
# Add `--profile demo` before `up` for a stream of made-up ratings, in a space of its own:
# http://127.0.0.1:8000/?space=demo

x-streamsim: &streamsim
  build: .
  restart: unless-stopped
  stop_grace_period: 60s
  environment: &environment
    STREAMSIM_URL: redis://redis:6379
    STREAMSIM_SPACE: ${STREAMSIM_SPACE:-default}
  depends_on:
    redis:
      condition: service_healthy

services:
  redis:
    image: redis:8
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --save, "",
              --maxmemory, "${REDIS_MAXMEMORY:-2gb}", --maxmemory-policy, noeviction]
    restart: unless-stopped
    volumes: [data:/data]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 2s
      start_period: 5m

  worker:
    <<: *streamsim
    command: [worker, --all-spaces]

  api:
    <<: *streamsim
    command: [serve, --no-worker, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *environment
      # Not required here, or every compose command would need it. With none, `serve` exits.
      STREAMSIM_API_KEY: ${STREAMSIM_API_KEY:-}
      STREAMSIM_READ_KEY: ${STREAMSIM_READ_KEY:-}
    ports: ["127.0.0.1:8000:8000"]

  demo:
    <<: *streamsim
    profiles: [demo]
    init: true
    entrypoint: [python, -m, streamsim.trials.sample]

volumes:
  data:
