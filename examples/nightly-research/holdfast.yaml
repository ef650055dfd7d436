# HOLDFAST_MODEL, in the environment or in .env, beats this script of replies.
model: script/replies.yaml

providers:
  # One local model serves the whole team, so its calls take turns.
  ollama: { concurrency: 1 }

server:
  # Callback URLs start with this. HOLDFAST_URL beats it.
  url: http://127.0.0.1:4700

tools:
  order_export:
    url: http://127.0.0.1:4701/exports
    description: Ask the vendor for a day's prices. It posts them to the callback when they are ready.
    input:
      type: object
      required: [topic, callback]
      properties: { topic: { type: string }, callback: { type: string } }
    # The vendor honours the Idempotency-Key header, so after a crash the call is simply made again.
    idempotent: true
