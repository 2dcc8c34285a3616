# APP is the folder that holds agents.py and .env, as `signoff init` writes them.
services:
  signoff:
    build: .
    env_file: ${APP:?Set APP to the folder that holds agents.py and .env}/.env
    environment:
      REDIS_URL: redis://redis:6379
    volumes:
      - ${APP}/agents.py:/app/agents.py:ro
    ports:
      - 127.0.0.1:3000:3000
    depends_on:
      redis:
        condition: service_healthy
    # Longer than SIGNOFF_SHUTDOWN_SECONDS, so that running calls finish.
    stop_grace_period: 35s
    restart: unless-stopped

  redis:
    image: redis:8
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction]
    volumes:
      - runs:/data
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
    restart: unless-stopped

volumes:
  runs:
