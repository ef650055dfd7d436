# Installs OpenAI's Python client in an environment of its own: see test/services/openai-python.test.js.
openai_home="$PWD/.cache/openai-python"
[ -x "$openai_home/bin/pip" ] || micromamba create -y -q -p "$openai_home" -c conda-forge python pip
"$openai_home/bin/python" -c "import openai" 2>/dev/null || "$openai_home/bin/pip" install -q openai
