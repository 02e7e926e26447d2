# shellcheck shell=bash disable=SC2154
# Starts two PostgreSQL servers, and exports the URL of an empty database and its superuser on each:
#   ERRAND_TEST_POSTGRES                 for all tests
#   ERRAND_TEST_SHAKY_POSTGRES           for those that cut connections
#   ERRAND_TEST_SHAKY_POSTGRES_RESTART   a program that restarts that one; its argument is fast or immediate
# The server is the one in $ERRAND_CI_POSTGRES_BIN, else Debian's if it is installed, else conda-forge's.

postgres_bin=${ERRAND_CI_POSTGRES_BIN:-$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)}
if [[ ! -x $postgres_bin/initdb ]]; then
	conda_install postgres postgresql
	postgres_bin=$cache/postgres/bin
fi

# start_postgres NAME VARIABLE starts a server that comes back whenever it is shut down.
start_postgres() {
	local home=$scratch/$1 as=(env -C "$scratch") port password
	port=$(free_port)
	password=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
	mkdir -m 700 "$home"
	echo "$password" >"$home/password"
	if ((EUID == 0)); then # PostgreSQL refuses to run as root
		chown -R nobody "$home"
		as+=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups)
	fi
	"${as[@]}" "$postgres_bin/initdb" -D "$home/data" -U errand --pwfile "$home/password" -A scram-sha-256 -E UTF8 --locale C --no-sync >/dev/null
	serve "$1" "$port" "${as[@]}" sh -c 'while "$@"; do :; done' sh "$postgres_bin/postgres" -D "$home/data" -h 127.0.0.1 -p "$port" -k '' -N 300
	export "$2=postgres://errand:$password@127.0.0.1:$port/postgres?sslmode=disable"
	await "$1" "$postgres_bin/pg_isready" -d "${!2}"
}
start_postgres postgres ERRAND_TEST_POSTGRES
start_postgres shaky ERRAND_TEST_SHAKY_POSTGRES

export ERRAND_TEST_SHAKY_POSTGRES_RESTART=$scratch/restart-shaky
cat >"$ERRAND_TEST_SHAKY_POSTGRES_RESTART" <<SCRIPT
#!/bin/sh -e
pid=\$(head -n 1 "$scratch/shaky/data/postmaster.pid")
if [ "\$1" = fast ]; then kill -s INT "\$pid"; else kill -s QUIT "\$pid"; fi
while kill -0 "\$pid" 2>/dev/null; do sleep 0.05; done
timeout 60 sh -c 'until "\$@"; do sleep 0.05; done' sh "$postgres_bin/pg_isready" -q -d "$ERRAND_TEST_SHAKY_POSTGRES"
SCRIPT
chmod 700 "$ERRAND_TEST_SHAKY_POSTGRES_RESTART"
