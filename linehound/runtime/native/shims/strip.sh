#!/bin/bash
# Stands in for `strip`: stack traces need the symbols. Only a copy that was asked for is made.
output='' input=''
while (($#)); do
    case $1 in
    -o) output=$2 && shift ;;
    -o*) output=${1#-o} ;;
    -[FIKNOR]) shift ;;
    -*) ;;
    *) input=$1 ;;
    esac
    shift
done
[[ ! $output || $input -ef $output ]] || cp -- "$input" "$output"
