# shellcheck shell=bash
# What the other scripts share: where things are cached, and how a missing thing is installed.

export HFE_CACHE=${HFE_CACHE:-$HOME/.cache/hfe}

say() {
    printf 'hfe: %s\n' "$*" >&2
}

have() {
    command -v "$1" >/dev/null
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# install_package WHAT DEBIAN_PACKAGE FEDORA_PACKAGE
install_package() {
    say "$1 is missing: installing it"
    if have apt-get; then
        # One unreachable source must not keep us from the others.
        as_root apt-get update -qq >&2 || true
        as_root env DEBIAN_FRONTEND=noninteractive \
            apt-get install -qq --no-install-recommends "$2" >&2 && return
    elif have dnf; then
        as_root dnf install -y -q "$3" >&2 && return
    fi
    say "could not install $1: it is the package $2 on Debian and Ubuntu, and $3 on Fedora"
    return 1
}

# need_command COMMAND [DEBIAN_PACKAGE [FEDORA_PACKAGE]]
need_command() {
    have "$1" || install_package "$1" "${2:-$1}" "${3:-${2:-$1}}"
}
