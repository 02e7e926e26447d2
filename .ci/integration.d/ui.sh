# shellcheck shell=bash disable=SC2154
# Installs the official AG-UI and AI SDK clients, Playwright's library and axe, and exports ERRAND_TEST_NPM,
# the folder from which node finds them.

command -v npm >/dev/null || apt_install nodejs npm
export ERRAND_TEST_NPM=$cache/npm
(
	flock 9
	cmp -s ui/testdata/npm/package-lock.json "$ERRAND_TEST_NPM/installed" && exit 0
	mkdir -p "$ERRAND_TEST_NPM"
	cp ui/testdata/npm/package*.json "$ERRAND_TEST_NPM"
	cd "$ERRAND_TEST_NPM" || exit
	npm ci --ignore-scripts --no-audit --no-fund
	cp package-lock.json installed
) 9>"$cache/npm.lock"
