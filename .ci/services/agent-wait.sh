# The real agent-wait and Pydantic AI, as the example pins them: see test/services/agent-wait.test.js.
source .ci/python.sh
python_env agent-wait $(cat examples/python-agent/requirements.txt)
