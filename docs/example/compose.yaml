# The fallback provider. Give it a model with `docker compose exec fallback ollama pull llama3.2`.
services:
  fallback:
    image: ollama/ollama:0.11.4@sha256:be17b353bf3cfab0b6980530284e64716a57589ed753a82d9a6a2a5fa9a61a31
    ports:
      - "127.0.0.1:11434:11434"
    volumes:
      - models:/root/.ollama

volumes:
  models:
