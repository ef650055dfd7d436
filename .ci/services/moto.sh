# Puts moto, which stands in for AWS, on the PATH. The tests start their own servers: see test/support/moto.js.
moto_home="$PWD/.cache/moto"
[ -x "$moto_home/bin/moto_server" ] || micromamba create -y -q -p "$moto_home" -c conda-forge moto flask flask-cors jsonpath-ng
export PATH="$PATH:$moto_home/bin"
