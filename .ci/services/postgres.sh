# Puts PostgreSQL and pgvector on the PATH. The tests start their own servers: see test/support/postgres.js.
postgres_home="$PWD/.cache/postgres"
# PostgreSQL refuses to run as root, so root's tests run it as nobody, who may not be able to enter the checkout.
if [ "$(id -u)" = 0 ] && ! runuser -u nobody -- test -x "$PWD"; then
  postgres_home="$(mktemp -d)/postgres"
  chmod 755 "$(dirname "$postgres_home")"
fi
[ -x "$postgres_home/bin/postgres" ] || micromamba create -y -q -p "$postgres_home" -c conda-forge postgresql pgvector
export PATH="$postgres_home/bin:$PATH"
