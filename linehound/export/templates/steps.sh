# Written by `linehound export`. The steps of which the cases are made.
# shellcheck shell=sh disable=SC2154,SC2034,SC2086,SC2010
project=../.. seconds=20 flags='-O0 -fsanitize=address' leaks=0 needs_sanitizer='' unsanitized=''
# With much address randomisation, older sanitizers die as they start.
fixed=$(setarch -R echo setarch -R 2>/dev/null)

# set_up [COMMAND]: builds the project, and enters a copy of it with the case's files on top.
set_up() {
    from=${source:-$here/$project}
    confine
    work=$(mktemp -d "$temporary/XXXXXX") recipe=${1-}
    stdout=$work/stdout stderr=$work/stderr
    mkdir "$work/scratch" "$work/tmp" && cd "$work/scratch" && exec </dev/null || exit 2
    copy_project "$from" .
    tar -C "$case" --exclude=./case.sh -cf - . | tar -xf - || exit 2
}

# A model or a stranger's run may have chosen what a case does, and until it is committed nobody
# need have read it. So it starts again in bubblewrap, which works wherever it could be exported.
confine() {
    # The second variable is set where linehound runs your suite, in a sandbox of its own.
    [ "${REGRESSION_SANDBOX-}" != no ] && [ -z "${LINEHOUND_TOOLCHAIN-}" ] || return 0
    ! git -C "$case" cat-file -e HEAD:./case.sh 2>/dev/null || return 0
    set -- bwrap --unshare-all --unshare-user --cap-drop ALL --new-session --die-with-parent
    "$@" --ro-bind / / --proc /proc true 2>/dev/null || return 0
    here=$(realpath "$here") built=${built:+$(realpath "$built")} given=${given:+$(realpath "$given")}
    from=$(realpath "$from") keep=$(realpath -m "${keep:-$temporary}/sandbox") && mkdir -p "$keep" || exit 2
    set -- "$@" --proc /proc --dev /dev --tmpfs /tmp --unsetenv TMPDIR --setenv REGRESSION_SANDBOX no
    for path in /usr /bin /sbin /lib* /etc /opt "$here" "$from" "$built" "${given%/*}" "$given" \
        "$(git -C "$from" rev-parse --show-toplevel 2>/dev/null)" \
        "$(git -C "$from" rev-parse --path-format=absolute --git-common-dir 2>/dev/null)"; do
        case $(find "$path" -maxdepth 0 ! -path / ! -path /tmp -printf %y 2>/dev/null) in
        l) set -- "$@" --symlink "$(readlink "$path")" "$path" ;;
        ?) set -- "$@" --ro-bind "$path" "$path" ;;
        esac
    done
    "$@" --bind "$keep" "$keep" sh "$here/run.sh" --keep "$keep" ${source:+--source "$from"} \
        ${built:+--in "$built"} ${given:+--program "$given"} "${case##*/}" </dev/null
    status=$?
    case $status in 1 | 2) echo "Until it is committed, a case sees no home or network, unless REGRESSION_SANDBOX=no." ;; esac
    exit $status
}

copy_project() {
    if git -C "$1" ls-files --error-unmatch . >/dev/null 2>&1; then
        # Of untracked files only text is taken, since make would not renew what is compiled.
        (cd "$1" && git ls-files -z --recurse-submodules &&
            git ls-files -z --others --exclude-standard -x '*.l[oa]' | LC_ALL=C xargs -0r grep -IlsZ '' --) |
            tar -C "$1" --null --ignore-failed-read -T - -cf - | tar -C "$2" -xf -
    elif [ -n "$source" ] || ls "$1" | grep -qiE '^(makefile|cmakelists|configure|meson)'; then
        tar -C "$1" --exclude='*.[oa]' -cf - . | tar -C "$2" -xf -
    fi
}

# Compilers first on PATH add the flags, since build files often override CFLAGS.
use_flags() {
    for name in cc gcc clang c++ g++ clang++; do
        case $name in *++) real=${CXX:-c++} ;; *) real=${CC:-cc} ;; esac
        cat >"$1/$name" <<END && chmod +x "$1/$name"
#!/bin/sh
for w; do shift; case \$w in -static | -Werror* | -Wl,--no-undefined | -Wl,-z,defs) ;; *) set -- "\$@" "\$w" ;; esac; done
PATH='$PATH' exec $real "\$@" $flags -g -w -UNDEBUG -U_FORTIFY_SOURCE -D_GLIBCXX_ASSERTIONS
END
    done
    export PATH="$1:$PATH" CC=cc CXX=c++ ASAN_OPTIONS=detect_leaks=0
}

# Once for all cases. What does not build matters only if a case then misses it.
build() {
    [ -z "$built" ] || return 0
    place=${keep:-$temporary}/$(echo "$from $recipe $flags ${CC-}" | cksum | cut -d' ' -f1)
    built=$place/tree/$(git -C "$from" rev-parse --show-prefix 2>/dev/null)
    [ ! -e "$place/log" ] && mkdir -p "$built" || return 0
    copy_project "$from/$(git -C "$from" rev-parse --show-cdup 2>/dev/null)" "$place/tree"
    # A hand-written Makefile may not be safe to run in parallel.
    case $recipe in 'make -k' | 'cd '*' && make -k') jobs=1 ;; *) jobs=$(nproc) ;; esac
    (cd "$built" && use_flags "$place" && MAKEFLAGS=-j$jobs $fixed sh -c "$recipe") >"$work/log" 2>&1
    mv "$work/log" "$place/log"
}

# find_built NAME: sets $path to the program or library of that name.
find_built() {
    build
    path=$(find "$built" -path "*/$1" -xtype f \( -perm -u+x -o -name 'lib*' \) -printf '%d %p\n' |
        sort -n | sed 's/^[0-9]* //; q')
    [ -n "$path" ] || die "$(tail -n 30 "${place-}/log" 2>/dev/null)" "Found no $1 in $built."
    [ -n "${place-}" ] || grep -qs __asan_ "$path" "${path%/*}/.libs/${1##*/}" || unsanitized=yes
}

# find_program NAME, or compile COMPILER ARGUMENT...: sets $program.
find_program() {
    if [ -z "$given" ]; then find_built "$1"; else grep -qs __asan_ "$given" || unsanitized=yes; fi
    program=${given:-$path}
}
compile() {
    build
    for word; do
        shift
        case $word in
        lib*.a | lib*.so*) find_built "$word" && word=$path ;;
        *@BUILD@*) word=${word%@BUILD@*}$(ls -d "$built/regression-build" 2>/dev/null || echo "$built")${word#*@BUILD@} ;;
        esac
        set -- "$@" "$word"
    done
    program=$work/test
    (use_flags "$work" && "$@" -o "$program") || die "${case##*/} does not compile."
}

# become SECONDS [NAME=VALUE...] PROGRAM ARGUMENT...: in a process group of its own.
become() {
    limit=$1 && shift
    libraries=$(find "${built:-$work/tmp}" -name 'lib*.so*' -printf '%h\n' | sort -u | tr '\n' :)${LD_LIBRARY_PATH:-$work/tmp}
    options=log_path=$work/report:halt_on_error=1:exitcode=99
    ulimit -f 65536 && exec $fixed timeout -k 1 "$limit" env -i PATH="$PATH" HOME="$work" TMPDIR="$work/tmp" \
        LANG=C.UTF-8 TZ=UTC LD_LIBRARY_PATH="$libraries" UBSAN_OPTIONS="$options" \
        ASAN_OPTIONS="$options:detect_leaks=$leaks:handle_abort=1:detect_stack_use_after_return=1:allocator_may_return_null=1:hard_rss_limit_mb=2048:detect_odr_violation=0" \
        "$@"
}

# run [NAME=VALUE...] PROGRAM ARGUMENT...: fails on a sanitizer's report.
run() { (become "$seconds" "$@" >"$stdout" 2>"$stderr"); ended $?; }

# serve [NAME=VALUE...] PROGRAM ARGUMENT...: returns once it listens. The case's end stops it.
serve() {
    { become 600 "$@" <&3 3<&- >"$work/server" 2>&1 & } 3<&0
    servers="${servers-} $!"
    trap 'for pid in $servers; do kill -KILL -$pid $pid; wait $pid; done 2>/dev/null' EXIT
    trap 'exit 2' INT TERM
    SERVERS=$! "$work/client" await "$seconds" >"$stdout" 2>"$stderr"
    ended $?
    [ "$status" = 0 ] || fail "$(tail -qn 5 "$work/server" "$stderr")"
}

# send PORT|SOCKET [FILE...]: to a server of this case, and to no other.
send() { SERVERS=$servers "$work/client" send "$seconds" "$@" >"$stdout" 2>"$stderr"; ended $?; }

ended() {
    status=$1 ran=$((${ran-0} + 1))
    report=$(grep -Ehs -m1 -A15 'ERROR|runtime error' "$work"/report.*)
    [ -z "$report" ] || fail "$(tail -n 3 "$stderr")" "$report"
    for pid in ${servers-}; do
        kill -0 "$pid" 2>/dev/null || wait "$pid" || [ $? -le 128 ] ||
            fail "$(tail -n 5 "$work/server")" "A signal has ended the server."
    done
}

expect_status() { [ "$status" = "$1" ] || fail "$(tail -n 5 "$stderr")" "Exit status $status, not $1 (124 is a timeout)."; }
expect_absent() { [ ! -e "$1" ] || fail "It wrote $1."; }
expect_size() { [ "$(wc -c <"$1")" = "$2" ] || fail "${1##*/} does not have $2 bytes."; }

# expect_bytes FILE OFFSET HEX
expect_bytes() {
    got=$(od -An -v -tx1 -j "$2" -N $(((${#3} + 1) / 3)) "$1" | xargs)
    [ "$got" = "$3" ] || fail "${1##*/} has $got at byte $2, not $3."
}

# expect FILE [TEXT]: without TEXT, reads it. [...] stands for any text, or alone for any lines.
expect() {
    if [ $# = 2 ]; then printf %s "$2"; else cat; fi >"$work/expected"
    { sed 's/^\[\.\.\.\]$/\x02/; s/\[\.\.\.\]/\x03/g; s/[][\\.^$*]/\\&/g' "$work/expected" | tr '\n' '\001' &&
        echo; } | sed 's/\x02\x01\?/.*/g; s/\x03/[^\x01]*/g' >"$work/pattern"
    { tr '\n\001' '\001\002' <"$1" && echo; } | LC_ALL=C grep -aqxf "$work/pattern" ||
        fail "${1##*/} differs:" "$(diff -a "$work/expected" "$1" | head -n 30)"
}

fail() {
    [ "$(grep -Ec '^(run|serve|send) ' "$case/case.sh")" -lt 2 ] || set -- "In step ${ran-0}:" "$@"
    printf '%s\n' "FAIL ${case##*/}: $(sed 's/^# //; q' "$case/case.sh")" "$@" | tr -d '\000-\010\013-\037'
    exit 1
}
pass() {
    if [ -n "$needs_sanitizer" ] && [ -n "$unsanitized" ]; then
        echo "SKIP ${case##*/}: it ran as expected, but this bug shows only with a sanitizer."; exit 77
    fi
    echo "PASS ${case##*/}"; exit 0
}
