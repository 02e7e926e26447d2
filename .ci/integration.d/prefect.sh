# shellcheck shell=bash disable=SC2154
# Starts a Prefect server from PyPI, without its UI or analytics, and exports ERRAND_TEST_PREFECT, the URL of its API.

need postgres # for the store

start_prefect() {
	local port home=$cache/prefect version=3.10.0
	conda_install prefect 'python=3.12' uv
	flock "$home.lock" "$home/bin/uv" pip install -q --no-cache --python "$home/bin/python" "prefect==$version"
	port=$(free_port)
	export ERRAND_TEST_PREFECT=http://127.0.0.1:$port/api
	serve prefect "$port" env PREFECT_HOME="$scratch/prefect" PREFECT_API_URL="$ERRAND_TEST_PREFECT" \
		DO_NOT_TRACK=1 PREFECT_SERVER_ANALYTICS_ENABLED=false PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY=false \
		"$home/bin/prefect" server start --host 127.0.0.1 --port "$port" --no-ui --no-services
}
start_prefect
