# HOLDFAST_MODEL, in the environment or in .env, beats this script of replies.
model: script/replies.yaml
