# Installs OpenAI's Python client in an environment of its own: see test/services/openai-python.test.js.
source .ci/python.sh
python_env openai-python openai
