# tine on a Postgres of its own. Put two secrets in a file named .env beside this one, and keep it:
#
#   printf 'POSTGRES_PASSWORD=%s\nTINE_TOKEN=%s\n' $(openssl rand -hex 16) $(openssl rand -hex 16) > .env
#   docker compose up
#
# The image is built from a clone. With only the tine program, run `docker compose up postgres`, and
# `PGPASSWORD=... tine serve --database-url postgres://tine@127.0.0.1/tine`.
name: tine

services:
  postgres:
    image: postgres:18
    environment:
      POSTGRES_USER: tine
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    command: [postgres, -c, shared_buffers=512MB, -c, max_wal_size=4GB]
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      # Over TCP, because the server that creates the database listens on a socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=tine]
      interval: 2s
      retries: 30
    restart: unless-stopped

  tine:
    build: ../..
    environment:
      TINE_DATABASE_URL: postgres://tine@postgres/tine
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      TINE_TOKEN: ${TINE_TOKEN:?set it in .env}
    ports: ["127.0.0.1:8080:8080"]
    depends_on:
      postgres: {condition: service_healthy}
    restart: unless-stopped

volumes:
  postgres:
