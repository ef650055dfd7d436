# Installs MCP's Python SDK in an environment of its own: see test/services/mcp-python.test.js.
source .ci/python.sh
python_env mcp-python "mcp>=2,<3"
