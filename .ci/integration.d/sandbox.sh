# shellcheck shell=bash
# Installs bubblewrap, for the shell's sandbox.

command -v bwrap >/dev/null || apt_install bubblewrap
