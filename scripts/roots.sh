# shellcheck shell=bash
# For the scripts that check the project on another system, which they keep in a folder.

# The Debian archive that this machine's apt uses.
mirror() {
	# shellcheck disable=SC2016 # apt expands it
	apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p
}

this_release() {
	sed -n 's/^VERSION_CODENAME=//p' /etc/os-release
}

# usage: listed NAME... Prints the packages of scripts/packages/NAME.txt.
listed() {
	for name; do
		sed -E 's/\s*#.*//; /^$/d' "scripts/packages/$name.txt"
	done
}

# usage: need PACKAGE... They are too large for scripts/setup to give to everyone.
need() {
	for package; do
		[[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
			{ echo "First run: apt-get install --no-install-recommends $*" >&2 && exit 1; }
	done
}

# usage: make_root SUITE FOLDER. Keeps one that is already there.
make_root() {
	need debootstrap
	[[ -f $2/etc/debian_version && ! -d $2/debootstrap ]] ||
		unshare --mount debootstrap --variant=minbase "$1" "$2" "$(mirror)"
	echo force-unsafe-io >"$2/etc/dpkg/dpkg.cfg.d/unsafe"
}

# usage: inside FOLDER COMMAND... Runs it there, in the checkout, which is read-only at /src.
# The mounts end with the command, so the folder is always safe to remove.
inside() {
	# shellcheck disable=SC2016 # the inner shell expands them
	unshare --mount bash -ec '
		mkdir -p "$0/src"
		mount --bind -o ro . "$0/src"
		for folder in dev proc sys; do mount --rbind /$folder "$0/$folder"; done
		exec chroot "$0" env --chdir=/src -i PATH=/usr/sbin:/usr/bin LANG=C.UTF-8 "$@"' "$@"
}

# usage: install_inside FOLDER PACKAGE...
install_inside() {
	inside "$1" apt-get -qq update
	inside "$1" DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends \
		"${@:2}" >/dev/null
}
