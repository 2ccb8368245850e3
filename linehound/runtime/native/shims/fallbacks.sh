# Other ways to compile a source that clang has rejected.
# shellcheck shell=bash disable=SC2154

# Some code needs an optimiser, more free registers, or clang's own assembler.
# Takes the source's name, then more arguments for clang.
compile_somehow() {
    local first=$errors source=$1 optimised=(-O2 "${tuning[@]/#-O0/-O2}" -fomit-frame-pointer)
    shift
    if attempt "${optimised[@]}" "${lines[@]}" "${checks[@]}" "$@"; then
        record concession "$source" "when optimised"
    elif attempt "${optimised[@]}" "${lines[@]}" "$@"; then
        record concession "$source" "when optimised, and with no sanitizer"
    elif attempt "${level[@]}" -g -gdwarf-4 "${checks[@]}" "$@"; then
        record concession "$source" "with no line coverage"
    else
        errors=$first
        return 1
    fi
}

# Puts an object file in the place of each source in $flags, so that each is compiled as it needs.
compile_apart() {
    local word object previous='' language=none all=("${flags[@]}") options=() linked=()
    for word in "${all[@]}"; do
        is_among "$word" "${inputs[@]}" && [[ $previous != -include ]] || options+=("$word")
        previous=$word
    done
    for word in "${all[@]}"; do
        [[ $previous == -x ]] && language=$word
        if is_among "$word" "${sources[@]}" && [[ $previous != -include ]]; then
            object=$(mktemp --suffix=.o) flags=("${options[@]}")
            set -- -c -x "$language" "$word" -o "$object"
            attempt "${level[@]}" "${lines[@]}" "${checks[@]}" "$@" ||
                compile_somehow "$word" "$@" || return
            linked+=(-x none "$object")
        else
            linked+=("$word")
        fi
        previous=$word
    done
    flags=("${linked[@]}")
}

is_among() {
    local word
    for word in "${@:2}"; do [[ $word == "$1" ]] && return; done
    return 1
}
