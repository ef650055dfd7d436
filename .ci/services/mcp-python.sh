# Installs MCP's Python SDK in an environment of its own: see test/services/mcp-python.test.js.
mcp_home="$PWD/.cache/mcp-python"
[ -x "$mcp_home/bin/pip" ] || micromamba create -y -q -p "$mcp_home" -c conda-forge python pip
"$mcp_home/bin/python" -c "import mcp" 2>/dev/null || "$mcp_home/bin/pip" install -q "mcp>=2,<3"
