#!/bin/bash
# Stands in for cc, gcc, clang and their C++ names, so that no build file can drop our flags.
here=${LINEHOUND_TOOLCHAIN:?}
case ${0##*/} in *++*) clang=$LINEHOUND_CLANG++ ;; *) clang=$LINEHOUND_CLANG ;; esac

# A configure script's probes learn about the plain compiler, and run several times faster.
case "$PWD $*" in
*conftest* | */CMakeTmp* | */CMakeScratch* | */CompilerId* | */meson-private*) exec "$clang" "$@" ;;
esac

# One linker option to a word, so that none hides in a list such as -Wl,-O1,-s.
words=()
for word; do
    if [[ $word == -Wl,*,* ]]; then
        IFS=, read -ra options <<<"${word#-Wl,}"
        words+=("${options[@]/#/-Wl,}")
    else
        words+=("$word")
    fi
done

kept=() step=link module=program has_input= has_source=
for word in "${words[@]}"; do
    case $word in
    -O* | -s | -g | -g[0-3] | -ggdb* | -gdwarf* | -gsplit-dwarf | -gz* | -pg | -pipe) continue ;;
    -DNDEBUG* | -D_FORTIFY_SOURCE* | -Wp,-D_FORTIFY_SOURCE* | -Werror* | -pedantic-errors) continue ;;
    -flto* | -ffat-lto-objects | -fuse-linker-plugin | -fuse-ld=* | -static | -static-pie) continue ;;
    -fsanitize* | -fno-sanitize* | --coverage | -fprofile* | -ftest-coverage) continue ;;
    -f*-prefix-map=* | -fomit-frame-pointer | -fintegrated-as | -march=native) continue ;;
    -Wl,-s | -Wl,-S | -Wl,--strip-* | -Wl,--gc-sections | -Wl,--build-id*) continue ;;
    # The sanitizer's symbols are undefined in a library until a program loads it.
    -Wl,--no-undefined | -Wl,--fatal-warnings) continue ;;
    -Wl,defs) [[ ${kept[-1]} == -Wl,-z ]] && word=-Wl,undefs ;;
    -E | -M | -MM | -fsyntax-only | --version | -print-* | -dump*) step=other ;;
    # A build that expects gcc hands this to GNU as, which lacks clang's own directives.
    -S) step=other && kept+=(-fno-integrated-as) ;;
    -c) [[ $step == link ]] && step=compile ;;
    -shared) module=library ;;
    -r) module=partial ;;
    -*) ;;
    *.c | *.cc | *.cpp | *.cxx | *.c++ | *.C) has_input=1 has_source=1 ;;
    *) has_input=1 ;;
    esac
    kept+=("$word")
done
[[ $step == other || ! $has_input ]] && exec "$clang" "${kept[@]}"

# Neither side may differ from the other by the time at which it was built.
kept+=(-UNDEBUG '-D__DATE__="Jan  1 2000"' '-D__TIME__="00:00:00"')
kept+=('-D__TIMESTAMP__="Sat Jan  1 00:00:00 2000"' -w -Qunused-arguments)
# What gcc lets pass and newer clangs do not.
kept+=(-Wno-implicit-function-declaration -Wno-implicit-int -Wno-int-conversion)
kept+=(-Wno-incompatible-function-pointer-types)
[[ $has_source ]] && printf '%s\0' "$PWD" "$clang" "${kept[@]}" >"$(mktemp -p "$LINEHOUND_COMMANDS")"

# -O0 keeps each line's code and each variable where the source says. -B picks our assembler.
ours=(-O0 -g -gdwarf-4 -fno-omit-frame-pointer -fno-integrated-as "-B$here/assembler")
ours+=("-fsanitize=$LINEHOUND_SANITIZERS" -fno-sanitize-recover=all)
[[ -e $here/afl.o ]] && ours+=(-fsanitize-coverage=trace-pc-guard,pc-table,trace-cmp)

if [[ $step == compile ]]; then
    exec $LINEHOUND_CCACHE "$clang" "${kept[@]}" "${ours[@]}"
elif [[ $module != partial ]]; then
    ours+=(-x none -Wl,--build-id=sha1)
    if [[ $module == program ]]; then
        ours+=("$here/fork_server.o" "$here/harness.a")
        [[ -e $here/afl.o ]] && ours+=("$here/afl.o" "$here/afl_hooks.o")
    fi
    # Last, because it pads the line flags of all before it to a whole page.
    ours+=("$here/line_flags.o")
fi
exec "$clang" "${kept[@]}" "${ours[@]}"
