# shellcheck shell=bash disable=SC2034 # the variables are for the demos
# What every demo starts from. Its background jobs and $work end with it.
build=${RINGSIDE_BUILD:-build}
ringside=$build/programs/ringside/ringside
work=$(mktemp -d)
store=$work/store

finish() {
	local running
	mapfile -t running < <(jobs -p)
	((${#running[@]} == 0)) || kill "${running[@]}" 2>/dev/null || true
	wait
	rm -rf "$work"
}
trap finish EXIT

step() {
	printf '\n== %s\n' "$*"
}

# usage: await PID FILE TEXT. Fails, showing the file, if the process ends without having said it.
await() {
	until grep -qs "$3" "$2"; do
		kill -0 "$1" 2>/dev/null || { cat "$2" >&2 && exit 1; }
		sleep 0.05
	done
}
