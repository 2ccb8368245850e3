# Sorts the arguments of a compiler call, for compiler.sh.
#
#   given    all of them, with response files read and one linker option to a word
#   kept     those that bear on what the code means, or on whether it links
#   inputs   the files among them; sources, those in C or C++
#   step     link, compile or other; module, what a link makes
#   tuning   the project's -O and -DNDEBUG; strictness, its -Werror and the like
# shellcheck shell=bash disable=SC2034,SC2154

given=()
gather() {
    local options
    while (($#)); do
        case $1 in
        @*) if [[ -f ${1#@} ]]; then
                mapfile -d '' options < <(xargs -r printf '%s\0' <"${1#@}")
                gather "${options[@]}"
            else given+=("$1"); fi ;;
        -Wl,*,*) IFS=, read -ra options <<<"${1#-Wl,}" && given+=("${options[@]/#/-Wl,}") ;;
        -Xlinker) if [[ $2 == *,* ]]; then given+=("$1" "$2"); else given+=("-Wl,$2"); fi && shift ;;
        -z) given+=("-Wl,-z" "-Wl,$2") && shift ;;
        -D) given+=("-D$2") && shift ;;
        # Colours would hide the errors from those who read them.
        -fdiagnostics-color* | -fcolor-diagnostics) ;;
        *) given+=("$1") ;;
        esac
        shift
    done
}
gather "$@"

kept=() inputs=() sources=() tuning=() strictness=()
step=link module=program output='' language='' has_c='' has_cxx='' has_header=''
set -- "${given[@]}"
while (($#)); do
    word=$1
    shift
    case $word in
    -o | -x | -I | -L | -U | -l | -u | -T | -B | -MF | -MT | -MQ | -X* | -mllvm | --param | -target | \
        -include | -include-pch | -imacros | -isystem | -iquote | -idirafter | -isysroot | --sysroot)
        [[ $word == -o ]] && output=$1
        [[ $word == -x ]] && language=$1
        [[ $word$1 == *-include* ]] && has_header=1
        kept+=("$word" "$1") && shift && continue ;;
    -x*) language=${word#-x} ;;
    # -Ofast also changes arithmetic.
    -Ofast) tuning+=(-O3) && word=-ffast-math ;;
    -O* | -DNDEBUG | -DNDEBUG=*) tuning+=("$word") && continue ;;
    -Werror* | -pedantic-errors | -Wl,--fatal-warnings) strictness+=("$word") && continue ;;
    -s | -g | -g[0-3] | -ggdb* | -gdwarf* | -gsplit-dwarf | -gz* | -gline-* | -gno-* | -pg | -pipe) continue ;;
    -D_FORTIFY_SOURCE* | -Wp,-D_FORTIFY_SOURCE* | -mtune=* | -static | -static-pie) continue ;;
    -flto* | -ffat-lto-objects | -fuse-linker-plugin | -fwhole-program* | -Wl,--icf*) continue ;;
    -fsanitize* | -fno-sanitize* | -s*-libasan | -lasan | -lFuzzer | -lFuzzingEngine) continue ;;
    --coverage | -fprofile* | -ftest-coverage | -fcoverage-mapping) continue ;;
    -f*-prefix-map=* | -fomit-frame-pointer | -fintegrated-as) continue ;;
    -Wl,-s | -Wl,-S | -Wl,--strip-* | -Wl,--build-id*) continue ;;
    -fuse-ld=*) PATH=${clang_c%/*}:$PATH command -v "ld.${word#*=}" >/dev/null || continue ;;
    # The sanitizer's symbols are undefined in a library until a program loads it.
    -Wl,--no-undefined | -Wl,-no-undefined | -Wl,-zdefs | -Wl,--no-allow-shlib-undefined) continue ;;
    -Wl,defs) [[ ${kept[-1]} == -Wl,-z ]] && unset 'kept[-1]' && continue ;;
    -E | -M | -MM | -fsyntax-only | --version | -print-* | --print-* | -dump* | -###) step=other ;;
    # A build that expects gcc hands this to GNU as, which lacks clang's own directives.
    -S) step=other && kept+=(-fno-integrated-as) ;;
    -c) [[ $step == link ]] && step=compile ;;
    -shared | -Wl,-shared) module=library ;;
    -r) module=partial ;;
    -?*) ;;
    *)
        inputs+=("$word")
        case ${language#none}:$word in
        *-header:* | :*.h | :*.hh | :*.hpp | :*.hxx) [[ $step == link ]] && step=compile ;;&
        c:* | :*.c | c++:* | :*.cc | :*.cp | :*.cpp | :*.cxx | :*.c++ | :*.C | :*.CPP) sources+=("$word") ;;&
        c:* | c-header:*) has_c=1 ;;
        :*.c | :*.h) if [[ $clang == *++* ]]; then has_cxx=1; else has_c=1; fi ;;
        c++*:* | :*.cc | :*.cp | :*.cpp | :*.cxx | :*.c++ | :*.C | :*.CPP | :*.hh | :*.hpp | :*.hxx) has_cxx=1 ;;
        esac
        ;;
    esac
    kept+=("$word")
done
