# Makes x86-64 assembly set one byte for each source line, just before that line's code runs.
#
# Block and region counters call a line covered when an earlier line of its block crashed or
# called exit(). A flag is exact, and `movb` touches neither registers nor condition codes.
# The section .linehound.lines tells line_map.py which byte is which line, and .debug_linehound
# where each function lies.

BEGIN { count = 0 }

/^\t?#APP/ { inline_assembly = 1 }
/^\t?#NO_APP/ { inline_assembly = 0 }
inline_assembly { print; next }

/^\t\.file\t[0-9]/ {
    name = $0
    sub(/^\t\.file\t[0-9]+ /, "", name)
    sub(/" "/, "/", name)
    files[$2] = name
}

/^\t\.loc\t/ {
    if ($3 == 0) place = ""
    else if (place != $2 ", " $3) { place = $2 ", " $3; pending = 1 }
}
/^\.LBB/ { pending = 1 }
/^\.Lfunc_begin/ { begin = substr($1, 1, length($1) - 1); first = "" }
/^\.Lfunc_end/ {
    if (first != "")
        functions = functions "\t.quad " begin ", " substr($1, 1, length($1) - 1) ", " first "\n"
    place = first = ""
}

pending && place != "" && /^\t[a-z]/ && $1 != "endbr64" {
    if (!(place in slot)) { slot[place] = count; places[count++] = place }
    flag = ".Llinehound_flags+" slot[place]
    if (first == "") first = flag
    print "\tmovb\t$1, " flag "(%rip)"
    pending = 0
}

{ print }

END {
    if (!count) exit
    # R keeps a section from --gc-sections.
    print "\t.section linehound_flags,\"awR\",@nobits"
    print ".Llinehound_flags:\n\t.zero " count
    print "\t.section .linehound.lines,\"R\",@progbits"
    print "\t.quad .Llinehound_flags\n\t.long " count ", .Llinehound_end - .Llinehound_names"
    for (i = 0; i < count; i++) print "\t.long " places[i]
    print ".Llinehound_names:"
    folder = ENVIRON["PWD"]
    gsub(/["\\]/, "\\\\&", folder)
    print "\t.asciz \"" folder "\""
    for (number in files) print "\t.asciz \"" number "\", " files[number]
    print ".Llinehound_end:"
    # Only a debug section may point into inline functions that the linker drops.
    printf "\t.section .debug_linehound,\"\",@progbits\n%s", functions
}
