#!/bin/sh
# Written by `linehound export`. It is yours to edit, and needs no linehound.
# Each case.sh sets the variables that are read here, and calls execute and expect_*.
# shellcheck disable=SC2154,SC2317,SC2329,SC1091
usage="usage: sh run.sh [--in DIR | --program FILE] [--source DIR] [--keep DIR] [CASE...]
Builds a copy of the working tree with AddressSanitizer, and runs the cases on it.
  --in DIR        build nothing: find the program in your own build folder
  --program FILE  build nothing: run this program
  --source DIR    build this checkout instead
  --keep DIR      build in DIR, or use the build that an earlier call left there
Exit status: 0 passed, 1 failed, 2 could not test, 77 none failed but some needed a sanitizer."
here=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)

die() { printf '%s\n' "$@" >&2; exit 2; }
absolute() { case $1 in /*) printf %s "$1" ;; *) printf %s "$PWD/$1" ;; esac; }

built='' given='' source='' keep=''
while [ $# -gt 0 ]; do
    case $1 in
    --in) built=$(absolute "${2:?$usage}") ;;
    --program) given=$(absolute "${2:?$usage}") ;;
    --source) source=$(absolute "${2:?$usage}") ;;
    --keep) keep=$(absolute "${2:?$usage}") ;;
    -h | --help) echo "$usage"; exit 0 ;;
    -*) die "$usage" ;;
    *) break ;;
    esac
    shift 2
done
temporary=$(mktemp -d /tmp/regression.XXXXXX) || exit 2
trap 'rm -rf "$temporary"' EXIT
trap 'exit 2' INT TERM
# With much address randomisation, older sanitizers die as they start.
fixed=''
setarch -R true 2>/dev/null && fixed='setarch -R'

# Compilers first on PATH add the flags, since build files often override CFLAGS.
write_compilers() {
    c=cc cxx=c++
    echo 'int main(void) { return 0; }' >"$1/probe.c"
    clang "-fsanitize=$sanitizers" "$1/probe.c" -o "$1/probe" 2>/dev/null && c=clang cxx=clang++
    for name in cc gcc clang c++ g++ clang++; do
        case $name in *++) real=$cxx ;; *) real=$c ;; esac
        cat >"$1/$name" <<END
#!/bin/sh
for word; do
    shift
    case \$word in -static | -Werror* | -Wl,--no-undefined | -Wl,-z,defs) ;; *) set -- "\$@" "\$word" ;; esac
done
PATH=\$REAL_PATH exec $real "\$@" -O0 -g -w -UNDEBUG -U_FORTIFY_SOURCE -fsanitize=$sanitizers
END
        chmod +x "$1/$name"
    done
}

# Only tracked files are copied: an object file of yours would pass for up to date.
build_copy() {
    from=${source:-$here/$project}
    place=${keep:-$temporary}/$(printf %s "$from $build $sanitizers" | cksum | cut -d' ' -f1)
    built=$place/tree
    [ -e "$place/done" ] && return
    top=$(git -C "$from" rev-parse --show-toplevel) ||
        die "$from is no git checkout. Build it with -fsanitize=address, and use --in DIR."
    mkdir -p "$place/bin" "$built" || exit 2
    write_compilers "$place/bin"
    git -C "$top" ls-files -z | tar -C "$top" --null --ignore-failed-read -T - -cf - | tar -C "$built" -xf -
    echo "Building with -fsanitize=$sanitizers" >&2
    # A part that does not build matters only if the program is missing afterwards.
    (cd "$built/$(git -C "$from" rev-parse --show-prefix)" && export REAL_PATH="$PATH" &&
        PATH=$place/bin:$PATH CC=cc CXX=c++ MAKEFLAGS=-j$(nproc) \
            ASAN_OPTIONS=detect_leaks=0 $fixed sh -c "$build") >"$place/log" 2>&1 </dev/null
    : >"$place/done"
}

find_program() {
    path=$given place=''
    [ -n "$path" ] && return
    [ -n "$built" ] || build_copy
    path=$built/$program
    [ -f "$path" ] && [ -x "$path" ] && return
    find "$built" \( -name .git -o -name .libs \) -prune -o -type f -perm -u+x -print >"$temporary/all"
    for ending in "${program#linehound-build/}" "${program##*/}"; do
        found=0
        while IFS= read -r file; do
            case $file in */"$ending") path=$file found=$((found + 1)) ;; esac
        done <"$temporary/all"
        [ $found = 1 ] && return
    done
    [ -n "$place" ] && tail -n 30 "$place/log" >&2
    die "Found $found programs called $program in $built. Name one with --program FILE."
}

fail() { printf '%s\n' "$1" >>"$work/problems"; }

execute() {
    stdin=/dev/null
    [ -n "$reads_stdin" ] && stdin=$input
    libraries=${LD_LIBRARY_PATH-}
    if [ -n "$place" ]; then
        libraries=$(find "$built" -name 'lib*.so*' -printf '%h\n' | sort -u | paste -sd:)
    fi
    options=log_path=$work/log/report:halt_on_error=1
    # shellcheck disable=SC2086
    (cd "$work/scratch" && exec env -i PATH="$PATH" HOME="$work" TMPDIR="$work/tmp" LANG=C.UTF-8 \
        TZ=UTC LD_LIBRARY_PATH="$libraries" UBSAN_OPTIONS="$options" \
        ASAN_OPTIONS="$options:detect_leaks=$leaks:handle_abort=1:allocator_may_return_null=1:detect_odr_violation=0" \
        $fixed timeout -k 1 "$seconds" "$path" "$@") <"$stdin" >"$work/stdout" 2>"$work/stderr"
    status=$?
    for report in "$work"/log/*; do
        grep -Eqs 'ERROR|runtime error' "$report" && fail "$(head -n 20 "$report")"
    done
    # A program may itself end with such a status, and then the case expects it.
    if [ "$status" -ge 124 ] && ! grep -q "expect_status $status\$" "$case/case.sh"; then
        fail "It timed out, could not start or was killed: status $status."
    fi
}

# The expectations were recorded in a folder called /work.
written() { LC_ALL=C sed "s|$work|/work|g" "$work/$1"; }
expect_status() { [ "$status" = "$1" ] || fail "Exit status $status, not $1."; }
expect_absent() { [ ! -e "$work/$1" ] || fail "It wrote $1."; }
expect_digest() { [ "$(written "$1" | sha256sum | cut -c-16)" = "$2" ] || fail "$1 differs."; }
expect_output() {
    written "$1" | diff -a "$case/$1" - >"$work/diff" || fail "$1 differs: $(head -n 20 "$work/diff")"
}

run_case() (
    case=$here/cases/$1
    [ -f "$case/case.sh" ] || die "There is no case $1 in $here/cases."
    . "$case/case.sh"
    find_program
    [ -x "$path" ] || die "$path is not a program."
    work=$(mktemp -d "$temporary/XXXXXX") && mkdir "$work/scratch" "$work/input" "$work/log" "$work/tmp"
    input=$work/input/$input_name
    cp "$case/$input_name" "$input" || exit 2
    check
    if [ -e "$work/problems" ]; then
        { printf 'FAIL %s: %s\n' "$1" "$about"; cat "$work/problems"; } | cat -v
        exit 1
    fi
    if [ -n "$needs_sanitizer" ] && [ -z "$place" ] &&
        ! grep -qs __asan_init "$path" "${path%/*}/.libs/${path##*/}"; then
        echo "SKIP $1: it ran as expected, but without AddressSanitizer the bug may not show."
        echo "Build with -fsanitize=address, or let run.sh build: leave out --in and --program."
        exit 77
    fi
    echo "PASS $1"
)

if [ $# = 0 ]; then
    for file in "$here"/cases/*/case.sh; do
        file=${file%/case.sh}
        [ -d "$file" ] && set -- "$@" "${file##*/}"
    done
    [ $# -gt 0 ] || die "There are no cases in $here/cases."
fi
result=0
for each; do
    run_case "$each"
    case $? in 0) ;; 1) result=1 ;; 77) [ $result = 0 ] && result=77 ;; *) exit 2 ;; esac
done
exit $result
