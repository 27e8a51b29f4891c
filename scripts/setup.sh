# shellcheck shell=bash
# What the scripts beside this file share. They source it from the project's root.

VENV=build/venv

say() { printf '== %s\n' "$*" >&2; }

die() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}

# Prints the comment at the top of the script, and exits: with 0 if the argument asked for that, otherwise with 2.
usage() {
    sed -n '2,/^[^#]/s/^# //p' "scripts/${0##*/}"
    [[ $1 == -h || $1 == --help ]] || exit 2
    exit 0
}

probe() {
    case $1 in
    command) command -v "$2" ;;
    pkg-config) pkg-config --exists "$2" ;;
    header) cc -E -include "$2" -x c /dev/null ;;
    clang) clang-tidy --checks='-*,portability-*' /dev/null -- -fopenmp -include "$2" -x c ;;
    runtime) compgen -G "$(clang -print-runtime-dir)/libclang_rt.$2*" ;;
    python) python3 -c "import $2" ;;
    file) test -e "$2" ;;
    *) false ;;
    esac >/dev/null 2>&1 </dev/null
}

# Prints "package (what was looked for)" for each package of these groups that is not there.
missing_packages() {
    local group package kind names name
    while read -r group package kind names; do
        [[ -n $group && " $* " == *" $group "* ]] || continue
        for name in ${names//,/ }; do
            if probe "$kind" "$name"; then continue 2; fi
        done
        printf '%s (%s %s)\n' "$package" "$kind" "${names%%,*}"
    done <scripts/packages.txt
}

# Installs what is missing of these groups in scripts/packages.txt or, where it cannot, names it and stops.
need_packages() {
    local missing packages=() package as_root=(env)
    missing=$(missing_packages "$@")
    [[ -n $missing ]] || return 0
    while read -r package _; do packages+=("$package"); done <<<"$missing"

    command -v apt-get >/dev/null ||
        die "this system has no apt-get. Install its equivalents of these Debian packages, and try again:"$'\n'"$missing"
    if [[ $(id -u) != 0 ]]; then
        command -v sudo >/dev/null || die "packages are missing, and there is no sudo. As root, run:
apt-get update && apt-get install ${packages[*]}"
        as_root=(sudo env)
    fi
    say "installing ${packages[*]}"
    local apt=("${as_root[@]}" DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=120)
    # One broken source fails the update, though the packages may all come from the others.
    "${apt[@]}" update >&2 || say "apt-get update failed; trying with the lists at hand"
    "${apt[@]}" install -y --no-install-recommends "${packages[@]}" >&2 ||
        die "cannot install these (on Ubuntu, some are in the universe component):"$'\n'"$missing"

    hash -r
    missing=$(missing_packages "$@")
    [[ -z $missing ]] || die "these were installed, but still cannot be found:"$'\n'"$missing"
}

# Installs a requirements file into $VENV, unless it is there already.
need_python_tools() {
    local installed=$VENV/installed-${1//\//-}
    # A venv stops working when its folder moves or its Python goes.
    if ! "$VENV/bin/python" -c 'import pip' 2>/dev/null; then
        python3 -m venv --clear "$VENV" || die "cannot make the Python environment $VENV"
    fi
    cmp -s "$1" "$installed" && return
    say "installing $1 into $VENV"
    "$VENV/bin/python" -m pip install --quiet --disable-pip-version-check -r "$1" >&2 || die "cannot install $1"
    cp "$1" "$installed"
}

# build PRESET [TARGET...]. GIMLET_CUDA, GIMLET_MPI, GIMLET_NCCL and GIMLET_SENTENCEPIECE, if set, go to CMake.
build() {
    say "building the preset $1"
    cmake --preset "$1" ${GIMLET_CUDA:+"-DGIMLET_CUDA=$GIMLET_CUDA"} ${GIMLET_MPI:+"-DGIMLET_MPI=$GIMLET_MPI"} \
        ${GIMLET_SENTENCEPIECE:+"-DGIMLET_SENTENCEPIECE=$GIMLET_SENTENCEPIECE"} \
        ${GIMLET_NCCL:+"-DGIMLET_NCCL=$GIMLET_NCCL"} --log-level=WARNING >/dev/null
    cmake --build --preset "$1" --target "${2:-all}" "${@:3}" >&2
}
