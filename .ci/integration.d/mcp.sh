# shellcheck shell=bash disable=SC2154
# Installs the MCP project's own servers and SDKs, and an authorization server. Exports:
#   ERRAND_TEST_MCP_BIN       the folder of the servers' commands, in the node_modules that has the rest
#   ERRAND_TEST_MCP_URL       where server-everything serves streamable HTTP
#   ERRAND_TEST_MCP_OLD_PYTHON, ERRAND_TEST_MCP_PYTHON   a Python with the SDK 1.9.3, and one with a current SDK

install_mcp_servers() (
	prefix=$cache/mcp
	packages=(@modelcontextprotocol/{server-everything@2026.8.31,server-filesystem@2026.8.31,sdk@1.32.3} oidc-provider@9.16.1)
	flock 9
	[[ $(cat "$prefix.version" 2>/dev/null) != "${packages[*]}" ]] || exit 0
	npm install --silent --no-audit --no-fund --ignore-scripts --prefix "$prefix" "${packages[@]}"
	echo "${packages[*]}" >"$prefix.version"
) 9>"$cache/mcp.lock"

# install_mcp_python NAME REQUIREMENT... makes a virtual environment in $cache/NAME.
install_mcp_python() (
	flock 9
	uv=("$cache/mcp-uv/bin/uv" -q --no-cache)
	"${uv[@]}" venv --allow-existing --python "$cache/mcp-uv/bin/python" "$cache/$1"
	"${uv[@]}" pip install --compile-bytecode --python "$cache/$1/bin/python" "${@:2}"
) 9>"$cache/mcp.lock"

conda_install mcp-uv 'python=3.12' uv
install_mcp_python mcp-old-python mcp==1.9.3 pydantic==2.11.5 # it cannot be imported with a current pydantic
install_mcp_python mcp-python mcp==2.4.1
export ERRAND_TEST_MCP_OLD_PYTHON=$cache/mcp-old-python/bin/python ERRAND_TEST_MCP_PYTHON=$cache/mcp-python/bin/python

if ! command -v npm >/dev/null; then
	conda_install node nodejs
	export PATH=$cache/node/bin:$PATH
fi
install_mcp_servers
export ERRAND_TEST_MCP_BIN=$cache/mcp/node_modules/.bin

# The server has no setting for its address, so its listening is bound to loopback from outside.
cat >"$scratch/loopback.cjs" <<'JS'
const { Server } = require("node:net");
const listen = Server.prototype.listen;
Server.prototype.listen = function (port, ...rest) { return listen.call(this, port, "127.0.0.1", ...rest); };
JS
mcp_port=$(free_port)
serve mcp "$mcp_port" env -i PATH="$PATH" PORT="$mcp_port" node --require "$scratch/loopback.cjs" "$ERRAND_TEST_MCP_BIN/mcp-server-everything" streamableHttp
export ERRAND_TEST_MCP_URL=http://127.0.0.1:$mcp_port/mcp
