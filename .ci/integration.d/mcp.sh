# shellcheck shell=bash disable=SC2154
# Installs the MCP project's own servers. Exports ERRAND_TEST_MCP_BIN, the folder of their commands,
# and ERRAND_TEST_MCP_URL, where server-everything serves streamable HTTP.

install_mcp_servers() (
	prefix=$cache/mcp version=2026.8.31
	flock 9
	[[ $(cat "$prefix.version" 2>/dev/null) != "$version" ]] || exit 0
	npm install --silent --no-audit --no-fund --ignore-scripts --prefix "$prefix" \
		"@modelcontextprotocol/server-everything@$version" "@modelcontextprotocol/server-filesystem@$version"
	echo "$version" >"$prefix.version"
) 9>"$cache/mcp.lock"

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
