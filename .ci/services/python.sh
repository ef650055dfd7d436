# The host's linters, and the libraries that its tests use: see test/support/python.js.
source .ci/python.sh
python_env python ruff==0.17.8 mypy==2.5.0 pydantic==2.14.4 requests==2.34.2 httpx==0.29.0 aiohttp==3.14.5
python_version=3.15 python_env python-newest pydantic==2.14.4
