# shellcheck shell=bash disable=SC2154
# Starts PostgreSQL and exports ERRAND_TEST_POSTGRES, the URL of an empty database and its superuser.
# The server is the one in $ERRAND_CI_POSTGRES_BIN, else Debian's if it is installed, else conda-forge's.

start_postgres() {
	local bin=${ERRAND_CI_POSTGRES_BIN:-} home=$scratch/postgres as=(env -C "$scratch") port password
	[[ -n $bin ]] || bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
	if [[ ! -x $bin/initdb ]]; then
		conda_install postgres postgresql
		bin=$cache/postgres/bin
	fi
	port=$(free_port)
	password=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
	mkdir -m 700 "$home"
	echo "$password" >"$home/password"
	if ((EUID == 0)); then # PostgreSQL refuses to run as root
		chown -R nobody "$home"
		as+=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups)
	fi
	"${as[@]}" "$bin/initdb" -D "$home/data" -U errand --pwfile "$home/password" -A scram-sha-256 -E UTF8 --locale C --no-sync >/dev/null
	serve postgres "$port" "${as[@]}" "$bin/postgres" -D "$home/data" -h 127.0.0.1 -p "$port" -k '' -N 300
	export ERRAND_TEST_POSTGRES="postgres://errand:$password@127.0.0.1:$port/postgres?sslmode=disable"
	await postgres "$bin/pg_isready" -d "$ERRAND_TEST_POSTGRES"
}
start_postgres
