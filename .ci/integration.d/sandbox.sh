# shellcheck shell=bash
# Installs bubblewrap, for the shell's sandbox, and Git, which its tests run there.

command -v bwrap >/dev/null || apt_install bubblewrap
command -v git >/dev/null || apt_install git
