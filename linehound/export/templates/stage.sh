# Written by `linehound export`. Each case.sh reads it, to set up what the program finds.
# shellcheck shell=sh disable=SC2154,SC2034,SC2016

# show_project FILE: copies the tracked files, so that the program cannot write into the checkout.
# A folder that is no checkout is copied whole, if FILE shows it to be the project's.
show_project() {
    from=${source:-$here/$project}
    if git -C "$from" ls-files -z --recurse-submodules >"$work/tracked" 2>/dev/null &&
        [ -s "$work/tracked" ]; then
        tar -C "$from" --null --ignore-failed-read -T "$work/tracked" -cf - 2>/dev/null
    elif [ -e "$from/$1" ]; then
        tar -C "$from" --exclude=.git -cf - .
    else
        tar -cf - -T /dev/null
    fi | tar -C "$work/scratch" -xf - || die "Cannot copy the files of $from."
}

# put FILE PATH: puts a file of the case at PATH. It hides what is there, and follows no link.
put() {
    at=$work/scratch rest=$2
    while [ "$rest" != "${rest#*/}" ]; do
        at=$at/${rest%%/*} rest=${rest#*/}
        if [ -L "$at" ] || [ ! -d "$at" ]; then
            { rm -f "$at" && mkdir "$at"; } || exit 2
        fi
    done
    { rm -rf "${at:?}/$rest" && cp "$case/$1" "$at/$rest"; } || exit 2
}

expect_untouched() { cmp -s "$from/$1" "$work/scratch/$1" || fail "It changed $1."; }

# execute_with STDIN [NAME=VALUE...] -- [ARGUMENT...]: execute, with a standard input and variables.
execute_with() {
    tested=$path own_input=$input
    path=/bin/sh input=$1 reads_stdin=yes
    shift
    execute -c '
        unset PWD OLDPWD
        while [ "$1" != -- ]; do
            case ${1%%=*} in
            ASAN_OPTIONS | UBSAN_OPTIONS | LD_LIBRARY_PATH) export "$1:$(command -p printenv "${1%%=*}")" ;;
            *) export "$1" ;;
            esac
            shift
        done
        shift
        exec "$0" "$@"' "$tested" "$@"
    path=$tested input=$own_input
}
