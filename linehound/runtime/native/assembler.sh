#!/bin/bash
# Stands in for `as`: adds line flags to the compiler's output, the last argument.
set -o pipefail
[[ -f ${!#} ]] || exec as "$@"
LC_ALL=C awk -f "$LINEHOUND_TOOLCHAIN/line_flags.awk" "${!#}" | as "${@:1:$#-1}"
