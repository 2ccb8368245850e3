#!/bin/sh
# Written by `linehound export`. Runs each cases/*/case.sh, whose steps are defined in steps.sh.
# shellcheck disable=SC2034,SC1091
usage="usage: sh run.sh [--in DIR | --program FILE] [--source DIR] [--keep DIR] [CASE...]
Builds a copy of the project with \$CC and AddressSanitizer, and runs the cases on it.
  --in DIR        use your own build folder instead
  --program FILE  use this program instead
  --source DIR    test this checkout
  --keep DIR      build in DIR, or use the build that an earlier call left there
Exit status: 0 passed, 1 failed, 2 could not test, 77 none failed but some needed a sanitizer."
here=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd) built='' given='' source='' keep='' result=0
die() { printf '%s\n' "$@" >&2; exit 2; }

while case ${1-} in
    --in) built=$(realpath -ms "${2:?$usage}") ;;
    --program) given=$(realpath -ms "${2:?$usage}") ;;
    --source) source=$(realpath -ms "${2:?$usage}") ;;
    --keep) keep=$(realpath -ms "${2:?$usage}") ;;
    -h | --help) echo "$usage"; exit 0 ;;
    -*) die "$usage" ;;
    *) false ;;
esac do shift 2; done
temporary=$(mktemp -d /tmp/regression.XXXXXX) || exit 2
trap 'rm -rf "$temporary"' EXIT
trap 'exit 2' INT TERM

[ $# -gt 0 ] || set -- "$here"/cases/*/
for case; do
    case=$here/cases/$(basename "$case")
    [ -f "$case/case.sh" ] || die "There is no $case/case.sh."
    (. "$case/case.sh"; die "$case did not end with pass. An older case needs its older run.sh.")
    case $? in 0) ;; 1) result=1 ;; 77) [ $result = 1 ] || result=77 ;; *) exit 2 ;; esac
done
exit $result
