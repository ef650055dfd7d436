# HOLDFAST_MODEL, in the environment or in .env, beats this script of replies.
model: script/replies.yaml

mcp:
  forge:
    command: node
    args: [forge.mjs]
