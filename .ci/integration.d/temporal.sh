# shellcheck shell=bash disable=SC2154
# Starts Temporal's development server, in memory and without its UI, and exports ERRAND_TEST_TEMPORAL, its address.

need postgres # for the store

start_temporal() {
	local port temporal=(env HOME="$scratch" DO_NOT_TRACK=1 TEMPORAL_VERSION_CHECK_DISABLED=1 "$cache/temporal/bin/temporal")
	conda_install temporal temporalio-cli
	port=$(free_port)
	serve temporal "$port" "${temporal[@]}" server start-dev --headless --ip 127.0.0.1 --port "$port" --log-level error
	export ERRAND_TEST_TEMPORAL=127.0.0.1:$port
	await temporal "${temporal[@]}" operator namespace describe --namespace default --address "$ERRAND_TEST_TEMPORAL"
}
start_temporal
