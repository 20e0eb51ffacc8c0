# Installs a version on a Linux board. It needs only sh, coreutils, tar, grep and flock, and no root.
# Arguments: the folder, and the size and SHA-256 of the archive. deploy.py is the other side of the dialogue.
#
# 1. What was uploaded never changes, and it is reachable only once it has passed its checks.
# 2. One rename switches. The link to the previous version lies in the new one, so it switches too.
# 3. Whoever fills or runs a version holds a shared lock on its folder, and pruning passes over those.
# 4. Switching and pruning happen under the lock on `lock`. The kernel frees both kinds, however we end.

CHECK_SECONDS=600
LOCK_SECONDS=120

report() { printf '\ngridfuse %s\n' "$*"; }

fail() {
    printf '%s\n' "$*" >&2
    exit 1
}

lock() { flock -w $LOCK_SECONDS 9 || fail "another flash has held $PWD/lock for $LOCK_SECONDS s"; }

unlock() { flock -u 9; }

prune() {
    kept=" $(readlink current || :) $(readlink current/previous || :) "
    for version in versions/gridfuse.*; do
        case $kept in *" $version "*) continue ;; esac
        [ ! -d "$version" ] || flock -n "$version" rm -rf "$version" || :
    done
}

discard() { [ "$(readlink current || :)" = "$new" ] || rm -rf "$new"; }

prepare() {
    mkdir -p "$1/versions" && cd "$1" || fail "cannot write to $1; name another folder with ,folder=DIR in the link"
    if [ -e current ] || [ -L current ]; then
        case $(readlink current || :) in
        versions/gridfuse.*) ;;
        *) fail "$PWD/current is not gridfuse's; name another folder with ,folder=DIR in the link" ;;
        esac
    fi
    exec 9>>lock
    lock
    prune
    new=$(mktemp -d "versions/gridfuse.$(date -u +%Y%m%dT%H%M%SZ).XXXXXX")
    exec 8<"$new"
    flock -s 8
    trap discard EXIT
    unlock
}

receive() {
    head -c "$1" >"$new/archive.tar" || fail "cannot store the upload in $PWD"
    [ "$(sha256sum <"$new/archive.tar")" = "$2  -" ] || fail "the upload arrived incomplete or damaged"
    tar -x -m --no-same-owner -f "$new/archive.tar" -C "$new" || fail "cannot unpack the upload in $PWD"
    rm "$new/archive.tar"
    (cd "$new" && sha256sum --check --quiet SHA256SUMS >&2) || fail "the files were not stored as they were sent"
}

check() {
    for script in "$new"/*/check; do
        status=0
        said=$(timeout -k 5 $CHECK_SECONDS "$script" 2>&1 </dev/null) || status=$?
        case $status in
        0) printf '%s\n' "$said" | while IFS= read -r line; do report said "$line"; done ;;
        124) fail "the self-test did not end in $CHECK_SECONDS s: $said" ;;
        132) fail "the self-test failed: the processor lacks an instruction that the program uses; check --board" ;;
        *) fail "the self-test failed with status $status: $said" ;;
        esac
    done
}

point_at() {
    ln -sfn "$1" current.next && mv -T current.next current && sync
}

# Replaces the units of version $1 with those of $2. Either may be empty.
swap_units() {
    units=${XDG_CONFIG_HOME:-$HOME/.config}/systemd/user
    mkdir -p "$units" || return
    for unit in ${1:+"$1"/units/*}; do
        if [ -f "$unit" ] && [ ! -f "${2:-$1/none}/units/${unit##*/}" ]; then
            systemctl --user disable --now "${unit##*/}" || :
            rm -f "$units/${unit##*/}"
        fi
    done
    for unit in ${2:+"$2"/units/*}; do
        cp "$unit" "$units/.${unit##*/}" && mv -T "$units/.${unit##*/}" "$units/${unit##*/}" || return
    done
    systemctl --user daemon-reload || return
    for unit in ${2:+"$2"/units/*}; do
        if grep -q '^\[Install\]' "$unit"; then
            systemctl --user --quiet enable "${unit##*/}" && systemctl --user restart "${unit##*/}" || return
        fi
    done
}

switch() {
    lock
    old=$(readlink current || :)
    [ -z "$old" ] || ln -s "$old" "$new/previous"
    sync # so that a power cut cannot leave the link without the files
    point_at "$new" || fail "cannot switch $PWD/current"
    if ! systemctl --user show-environment >/dev/null 2>&1; then
        report units absent
    elif swap_units "$old" "$new" >&2; then
        if [ -e "/var/lib/systemd/linger/$(id -un)" ]; then when=boot; else when=login; fi
        report units "$when ${XDG_RUNTIME_DIR:-}"
    else
        if [ -n "$old" ]; then point_at "$old"; else rm current; fi
        swap_units "$new" "$old" >&2 || :
        report undone
        fail "systemd did not start the new version's units"
    fi
    prune
}

main() {
    set -eu
    umask 022
    trap 'exit 1' HUP INT TERM PIPE
    cd
    report machine "$(uname -m)"
    read -r word && [ "$word" = install ] || exit 1
    prepare "$1"
    report ready
    receive "$2" "$3"
    check
    report checked
    read -r word && [ "$word" = switch ] || exit 1
    # From here on it ends the job, whether or not the host is still listening.
    trap '' HUP PIPE
    report() { printf '\ngridfuse %s\n' "$*" 2>/dev/null || :; }
    switch </dev/null
    report switched "$PWD/$new"
}
