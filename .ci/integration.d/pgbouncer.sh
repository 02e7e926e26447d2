# shellcheck shell=bash disable=SC2154
# Starts PgBouncer in transaction pooling before the PostgreSQL server, and exports ERRAND_TEST_PGBOUNCER,
# its URL. It takes any user of that server.

need postgres

start_pgbouncer() {
	local home=$scratch/pgbouncer port as=()
	apt_install pgbouncer
	[[ $ERRAND_TEST_POSTGRES =~ ^postgres://errand:([^@]+)@127.0.0.1:([0-9]+)/ ]]
	port=$(free_port)
	mkdir -m 700 "$home"
	echo "\"errand\" \"${BASH_REMATCH[1]}\"" >"$home/users"
	cat >"$home/pgbouncer.ini" <<INI
[databases]
postgres = host=127.0.0.1 port=${BASH_REMATCH[2]} auth_user=errand
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = $port
unix_socket_dir =
auth_type = scram-sha-256
auth_file = $home/users
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
server_idle_timeout = 2
max_client_conn = 500
INI
	if ((EUID == 0)); then # PgBouncer refuses to run as root
		chown -R nobody "$home"
		as=(-u nobody)
	fi
	serve pgbouncer "$port" /usr/sbin/pgbouncer "${as[@]}" "$home/pgbouncer.ini"
	export ERRAND_TEST_PGBOUNCER="postgres://127.0.0.1:$port/postgres?sslmode=disable"
}
start_pgbouncer
