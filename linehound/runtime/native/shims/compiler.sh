#!/bin/bash
# Stands in for cc, gcc, clang and their C++ names, so that no build file can drop our flags.
# workshop.py sets the LINEHOUND_* variables.
# shellcheck disable=SC1091,SC2154,SC2206
here=${LINEHOUND_TOOLCHAIN:?}
. "$here/tools.sh"
case ${0##*/} in *++*) clang=$clang_cxx ;; *) clang=$clang_c ;; esac
. "$here/arguments.sh"

# Runs its arguments with "${flags[@]}" in the place of `--`, and keeps what they say in $errors.
# A flag that only gcc knows is dropped, unless it would change what the code means.
attempt() {
    local word command=() others=() status
    for word; do
        if [[ $word == -- ]]; then command+=("${flags[@]}"); else command+=("$word"); fi
    done
    { errors=$("${command[@]}" 2>&1 >&3 3>&-); } 3>&1
    status=$?
    [[ $status != 0 && $errors == *"error: un"@(known argument|supported option)* ]] || return $status
    for word in "${flags[@]}"; do
        case $word in
        -f*-charset=* | -fsso-struct* | -fleading-underscore) ;;
        $droppable) [[ $errors == *"error: un"@(known argument?(:)|supported option)" '$word'"* ]] && continue ;;
        esac
        others+=("$word")
    done
    ((${#others[@]} < ${#flags[@]})) || return $status
    flags=("${others[@]}")
    attempt "$@"
}

finish() {
    [[ $errors ]] && printf '%s\n' "$errors" >&2
    exit "$1"
}

is_scratch() { [[ $1 == - || $1 == /dev/* || $1 -nt $LINEHOUND_RECORDS/started ]]; }

# A probe of a known build system. It learns about the plain compiler, and runs much faster.
is_probe() {
    local input
    for input in "${inputs[@]}"; do
        case $PWD/$input in
        */CMakeTmp/* | */CMakeScratch/* | */CompilerId*/* | */meson-private/*) ;;
        */conftest* | */conftst*) is_scratch "$input" || return ;;
        *) return 1 ;;
        esac
    done
    ((${#inputs[@]}))
}

# A probe that the project wrote itself: a few lines that the build has just made, or has no use for.
is_own_probe() {
    local text
    [[ $output == /dev/null ]] && return
    ((${#inputs[@]} == 1 && ${#sources[@]} == 1)) && is_scratch "${sources[0]}" || return
    [[ -f ${sources[0]} ]] || return 0
    ! IFS= read -rd '' -n 2048 text <"${sources[0]}" && [[ $text != *'include "'* ]]
}

defaults=()
# As gcc has it since version 11.
[[ $has_cxx && ! $has_c ]] && ((clang_version < 16)) && defaults+=(-std=gnu++17)
# What gcc lets pass. Where a probe asks for errors, gcc too would refuse it.
lenient=(implicit-function-declaration implicit-int int-conversion return-type return-mismatch
    incompatible-pointer-types incompatible-function-pointer-types register c++11-narrowing
    reserved-user-defined-literal enum-constexpr-conversion)
lenient=(-Wno-unknown-warning-option "${lenient[@]/#/-Wno-error=}")
[[ " ${strictness[*]} " == *" -Werror"[\ =]@(|unknown-warning)* ]] && lenient=()
IFS=: read -ra prefixes <<<"$LINEHOUND_PREFIXES"
found=()
for prefix in "${prefixes[@]}"; do
    [[ -d $prefix/include ]] && found+=(-isystem "$prefix/include")
    for folder in "$prefix"/lib{,64,/x86_64-linux-gnu}; do
        [[ -d $folder && $step == link && ${inputs[*]} ]] && found+=("-L$folder" "-Wl,-rpath,$folder")
    done
done
((${#found[@]})) && found+=(-Qunused-arguments)

# A probe that tries a machine's flag, such as one for another processor, must hear no.
droppable='-f*'
if is_probe || ((!${#inputs[@]})); then
    flags=("${defaults[@]}" "${lenient[@]}" "${given[@]}" "${found[@]}")
    attempt "$clang" --
    finish $?
elif is_own_probe; then
    flags=("${defaults[@]}" "${lenient[@]}" "${kept[@]}" "${strictness[@]}")
else
    droppable='-[fm]*'
    flags=("${defaults[@]}" "${kept[@]}" -w -Wno-everything)
fi
flags+=("${found[@]}" -Qunused-arguments)
# A precompiled header is read with other flags too than those that it was made with.
[[ $has_header ]] && flags+=(-Xclang -fno-validate-pch)
if [[ $step == other ]]; then
    attempt "$clang" --
    finish $?
fi

# Neither side may differ from the other by the time at which it was built.
flags+=(-Wno-builtin-macro-redefined '-D__DATE__="Jan  1 2000"' '-D__TIME__="00:00:00"')
flags+=('-D__TIMESTAMP__="Sat Jan  1 00:00:00 2000"')
flags+=(-UNDEBUG -D_GLIBCXX_ASSERTIONS=)
[[ ${kept[*]} == *_LIBCPP_HARDENING* ]] || flags+=(-D_LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_FAST)

# -B picks our assembler, which adds the line flags.
lines=(-g -gdwarf-4 -fno-integrated-as "-B$here/assembler")
checks=()
if [[ $LINEHOUND_SANITIZERS ]]; then
    checks=("-fsanitize=$LINEHOUND_SANITIZERS" -fno-sanitize-recover=all)
    [[ -e $here/afl.o ]] && checks+=("-fsanitize-coverage=trace-pc-guard,pc-table,trace-cmp")
fi
# -O0 keeps each line's code and each variable where the source says.
level=(-O0 -fno-omit-frame-pointer)
[[ $LINEHOUND_LEVEL ]] && level=("$LINEHOUND_LEVEL" "${tuning[@]}" -fno-omit-frame-pointer)
# The sanitizer's list of variables would keep --gc-sections from dropping one.
[[ $LINEHOUND_LEVEL && ${kept[*]} == *-fdata-sections* ]] && checks+=(-mllvm -asan-globals=0)

record() { printf '%s\0' "${@:2}" >"$(mktemp "$LINEHOUND_RECORDS/$1.XXXXXXXX")"; }

# Some code compiles only with an optimiser, with more free registers, or with clang's assembler.
compile_somehow() {
    local first=$errors optimised=(-O2 "${tuning[@]}" -UNDEBUG -fomit-frame-pointer)
    [[ ${tuning[*]} == *-O0* ]] && optimised+=(-O2)
    if attempt "$clang" -- "${optimised[@]}" "${lines[@]}" "${checks[@]}" "${@:2}"; then
        record concession "$1" "when optimised"
    elif attempt "$clang" -- "${optimised[@]}" "${lines[@]}" "${@:2}"; then
        record concession "$1" "when optimised, and with no sanitizer"
    elif attempt "$clang" -- "${level[@]}" -g -gdwarf-4 "${checks[@]}" "${@:2}"; then
        record concession "$1" "with no line coverage"
    else
        errors=$first
        return 1
    fi
}

# Puts an object file in the place of each source, so that each is compiled as it needs.
compile_apart() {
    local word object linked=() all=("${flags[@]}") shared=() first=$errors
    for word in "${all[@]}"; do
        [[ " ${inputs[*]} " == *" $word "* && ${previous-} != -include ]] || shared+=("$word")
        previous=$word
    done
    for word in "${all[@]}"; do
        if [[ " ${sources[*]} " == *" $word "* && ${linked[*]: -1} != -include ]]; then
            object=$(mktemp --suffix=.o) flags=("${shared[@]}")
            attempt "$clang" -- "${level[@]}" "${lines[@]}" "${checks[@]}" -c "$word" -o "$object" ||
                compile_somehow "$word" -c "$word" -o "$object" || { errors=$first flags=("${all[@]}") && return 1; }
            linked+=(-x none "$object")
        else
            linked+=("$word")
        fi
    done
    flags=("${linked[@]}")
}

ours=("${level[@]}" "${lines[@]}" "${checks[@]}")
if [[ $step == link && $module != partial ]]; then
    ours+=(-x none "-Wl,--build-id=sha1,--wrap=dlopen")
    if [[ $module == program ]]; then
        ours+=("$here/fork_server.o")
        [[ ${checks[*]} && -e $here/afl.o ]] && ours+=("$here/afl.o" "$here/afl_hooks.o")
    fi
    # Last, because it pads the line flags of all before it to a whole page.
    ours+=("-Wl,--no-whole-archive" "$here/if_needed.a" "$here/line_flags.o")
fi

cache=()
[[ $step == compile && $LINEHOUND_CCACHE ]] && cache=("$LINEHOUND_CCACHE")
attempt "${cache[@]}" "$clang" -- "${ours[@]}"
status=$?
# The tables of AFL++'s coverage point to every function, and so keep the dead ones alive.
if [[ $status != 0 && $errors == *"undefined reference"* && ${kept[*]} == *--gc-sections* ]]; then
    attempt "$clang" -- "${ours[@]}" -Wl,-z,start-stop-gc
    status=$?
fi
[[ -f ${sources[0]-} ]] || finish $status
record command "$PWD" "$clang" "${flags[@]}"
if [[ $status == 0 || $errors == *"linker command failed"* ]] || is_own_probe; then
    finish $status
elif [[ $step == compile ]]; then
    compile_somehow "${sources[*]}"
else
    compile_apart && attempt "$clang" -- "${ours[@]}"
fi
finish $?
