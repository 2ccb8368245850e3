#!/bin/bash
# Stands in for `as`: adds line flags to the compiler's output.
# shellcheck disable=SC1091,SC2154
set -o pipefail
. "$LINEHOUND_TOOLCHAIN/tools.sh"
options=() sources=()
while (($#)); do
    case $1 in
    -o | -I | --defsym | --debug-prefix-map | --MD) options+=("$1" "$2") && shift ;;
    # The compiler has described the source. These would describe the assembly instead.
    -g | -gdwarf* | --gdwarf*) ;;
    -*) options+=("$1") ;;
    *) sources+=("$1") ;;
    esac
    shift
done
LC_ALL=C "$awk" -f "$LINEHOUND_TOOLCHAIN/line_flags.awk" "${sources[@]}" | "$assembler" "${options[@]}"
