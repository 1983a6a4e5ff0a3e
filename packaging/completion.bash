# shellcheck shell=bash
# Completes Ringside's programs from their own --help, so it always matches what is installed.

_ringside() {
	local program=("${1/#\~\//$HOME/}") word=$2 previous=$3 help choices

	COMPREPLY=() # while it is empty, bash offers file names
	[[ " ${COMP_WORDS[*]:0:COMP_CWORD} " != *" -- "* ]] || return 0
	[[ ${1##*/} != ringside ]] || ((COMP_CWORD == 1)) || program+=("${COMP_WORDS[1]}")
	help=$("${program[@]}" --help 2>/dev/null) || return 0

	if [[ $previous == = || $help == *$'\n  '"$previous "[A-Z]* ]]; then
		return 0 # an option's value
	elif [[ $word == -* ]]; then
		choices="--help $(sed -nE 's/^  (--[a-z0-9-]+) .*/\1/p' <<<"$help")"
	elif ((COMP_CWORD == ${#program[@]})); then
		# Commands, or a command's verbs, as in "usage: ringside node (list | down | up)".
		choices=$(sed -nE 's/^  ([a-z]+) .*/\1/p; 1s/^[a-z: ]+\(([a-z |]+)\).*/\1/p' <<<"$help")
	fi
	mapfile -t COMPREPLY < <(compgen -W "${choices//|/}" -- "$word")
}

complete -o default -F _ringside ringside ringsided ringside-load ringside-mover-redis
