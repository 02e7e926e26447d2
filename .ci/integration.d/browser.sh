# shellcheck shell=bash
# Exports ERRAND_TEST_CHROMIUM, the browser to test the web page in. Unless it is set, that is Debian's.

need ui
if [[ -z ${ERRAND_TEST_CHROMIUM:-} ]]; then
	command -v chromium >/dev/null || apt_install chromium
	ERRAND_TEST_CHROMIUM=$(command -v chromium)
fi
export ERRAND_TEST_CHROMIUM
