# Tells a probe, which asks what the compiler can do, from a compile of the project's code.
# shellcheck shell=bash disable=SC2154

# A probe of CMake, Meson or autoconf, or a question such as --version. It makes nothing that lasts.
is_known_probe() {
    local input
    for input in "${inputs[@]}"; do
        case $PWD/$input in
        */CMakeTmp/* | */CMakeScratch/* | */CompilerId*/* | */meson-private/*) ;;
        # This header is there only while autoconf's script runs.
        */conftest* | */conftst*) [[ -e confdefs.h || -e ../confdefs.h ]] || return ;;
        *) return 1 ;;
        esac
    done
}

# One that the project wrote itself: a few lines that stand alone, and may fail without a word.
is_own_probe() {
    [[ $output == /dev/null ]] && return
    ((${#inputs[@]} == 1 && ${#sources[@]} == 1)) || return
    [[ " ${kept[*]} " != *" -M"?(M)"D "* ]] || return
    local source=${sources[0]} text=$piped
    [[ $source == /dev/null || $source == - ]] || is_written_by_build "$source" ||
        [[ /dev/fd/2 -ef /dev/null ]] || return
    [[ -f $source ]] && IFS= read -rd '' -n 2048 text <"$source"
    ((${#text} < 2048)) && [[ $text != *'include "'* ]] || return
    [[ $source == @(-|/dev/null) || $text == *main*\(* ]] || ! are_errors_shown
}

is_written_by_build() { [[ $1 -nt $LINEHOUND_RECORDS/started ]]; }

are_errors_shown() { [[ $(stat -Lc %d:%i /dev/fd/2) == "$LINEHOUND_LOG_INODE" ]]; }
