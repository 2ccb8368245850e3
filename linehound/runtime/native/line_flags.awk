# Makes x86-64 assembly set one byte for each source line, just before that line's code runs.
#
# Block and region counters call a line covered when an earlier line of its block crashed or
# called exit(). A flag is exact, and `movb` touches neither registers nor condition codes.
# The section .linehound.lines tells line_map.py which byte is which line, and .debug_linehound
# where each function lies.
#
# Code that the compiler adds of its own accord borrows the place of some line nearby, which need
# not have run. It gets no flag.

BEGIN {
    count = 0
    # Clang tells the fuzzer of compared integers, but only the sanitizer of compared pointers.
    print "\t.weakref __sanitizer_ptr_cmp, __sanitizer_cov_trace_cmp8"
    # What kind of code this is shows only after it, so the file is read twice.
    while (ARGC > 1 && (getline < ARGV[1]) > 0) {
        if (!in_call_sites && /^\t/) continue
        if (/^\.Linfo_string/) break
        if (/^\.Lcst_end/) in_call_sites = 0
        else if (/^\.Lcst_begin/) { in_call_sites = 1; field = 0 }
        else if (in_call_sites) {
            # Each call site has a start, a length, a landing pad and an action.
            if (/^\t\./ && ++field % 4 == 3) landing_pads[substr($2, 1, index($2, "-") - 1) ":"]
        }
        else if (/^[^\t .].*\.resume:/) coroutines[substr($1, 1, length($1) - 8)]
    }
    close(ARGV[1])
}

# Most lines need no closer look.
/^\t\.(byte|long|quad|short|cfi_)/ || (!pending && !lays_out && !unwinding && /^\t[a-z]/) { print; next }

/^\t?#APP/ { inline_assembly = 1 }
/^\t?#NO_APP/ { inline_assembly = 0 }
inline_assembly { print; next }

/^\t\.file\t[0-9]/ {
    name = $0
    sub(/^\t\.file\t[0-9]+ /, "", name)
    sub(/" "/, "/", name)
    files[$2] = name
    if (name ~ /\.[a-z0-9]+"$/ && name !~ /\.([ch](c|h|pp|xx)?|in[cl]?|[it]pp|tcc|def)"$/) origins[$2]
}

# The unit's own source, which #line can keep out of the numbered files.
names_unit && match($0, /".*"/) { files[0] = substr($0, RSTART, RLENGTH); names_unit = 0 }
/^\.Linfo_string1:/ { names_unit = 1 }

/^\t\.loc\t/ {
    if ($3 == 0) place = ""
    else {
        spot = $2 " " $3 " " $4
        in_origin = $2 in origins
        if (spot != borrowed) borrowed = ""
        if (place != $2 ", " $3) { place = $2 ", " $3; pending = 1 }
    }
}
/^\.LBB/ {
    if (!unwinding && !lays_out) seen[spot]
    pending = 1
    label = substr($1, 1, length($1) - 1)
    unwinding = label in unwinds_to || (unwinding && falls_through)
}
/^\.Ltmp/ && $1 in landing_pads { unwinding = 1 }

# A coroutine is split into its first call, .resume, and two parts that only destroy it. The first
# two begin by laying out its frame, under the places of the lines that use it.
/^[^\t .#][^ \t]*:/ {
    name = whole = substr($1, 1, length($1) - 1)
    sub(/\.(resume|destroy|cleanup)$/, "", whole)
    lays_out = whole in coroutines
    has_frame = name != whole
    destroys = lays_out && has_frame && name !~ /\.resume$/
    unwinding = 0
    split("", seen)
}
/^\.Lfunc_begin/ { begin = substr($1, 1, length($1) - 1); first = "" }
/^\.Lfunc_end/ {
    if (first != "")
        functions = functions "\t.quad " begin ", " substr($1, 1, length($1) - 1) ", " first "\n"
    place = first = ""
}

/^\t[a-z]/ && $1 != "endbr64" {
    is_call = $1 ~ /^call/
    if (lays_out) {
        if (index($0, whole ".resume")) has_frame = 1
        else if (has_frame && is_call && $2 !~ /^__(.*san|sanitizer)_/) lays_out = 0
    }
    if (unwinding) {
        if ($1 ~ /^j/) unwinds_to[$2]
        never_returns = $2 ~ /^_Unwind_Resume|^__.*(terminate|unexpected|_report_|_abort)/
        falls_through = $1 !~ /^(jmp|ret|ud)/ && !never_returns
        # A handler is entered under the place of whatever stands before it.
        if (is_call && $2 ~ /^__cxa_begin_catch/) { unwinding = 0; borrowed = spot }
    }
    # An empty block keeps the place before it. And the `break` that a generator puts after an
    # action is numbered as the next line of the grammar.
    counts_edge = $2 ~ /^\$?\.L__sancov_gen_|^__sanitizer_cov_trace_pc/ || (counts_edge && $1 == "addq")
    only_leads_on = (counts_edge || $1 == "jmp") && (in_origin || spot in seen)
    is_added = destroys || unwinding || borrowed != "" || (lays_out && first != "") || only_leads_on
    if (pending && place != "" && !is_added) {
        if (!(place in slot)) { slot[place] = count; places[count++] = place }
        flag = ".Llinehound_flags+" slot[place]
        if (first == "") first = flag
        print "\tmovb\t$1, " flag "(%rip)"
        pending = 0
    }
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
