# PostgreSQL for a team's studies. docs/storage.md says how to use it.
services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_DB: ans_tune
      POSTGRES_USER: ans_tune
      POSTGRES_PASSWORD: ${ANS_TUNE_DB_PASSWORD:?Set ANS_TUNE_DB_PASSWORD to a password of your own}
    ports:
      # Loopback, unless ANS_TUNE_DB_ADDRESS names the address that the team reaches this host on.
      - ${ANS_TUNE_DB_ADDRESS:-127.0.0.1}:5432:5432
    volumes:
      - studies:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --username, ans_tune]
      interval: 10s

volumes:
  studies:
