# The fuzzer of test/services/fuzz.test.js.
source .ci/python.sh
python_env schemathesis schemathesis==4.32.5 hypothesis==6.179.0
