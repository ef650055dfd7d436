# HOLDFAST_MODEL, in the environment or in .env, beats this script of replies.
model: script/replies.yaml

server:
  # Customers talk to the router, and cannot pick an agent themselves.
  chat: [router]
