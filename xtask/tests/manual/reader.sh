# What a reader of the manual has at hand. Each page's script follows this. BUILT is the folder of the built programs.
set -euo pipefail

# The script leads a process group of its own, so this ends all that it started and nothing else.
trap 'trap "" TERM; kill 0; wait' EXIT
trap 'echo "failed: $BASH_COMMAND" >&2' ERR

terminals=()

# Runs a program. One that runs until it is stopped gets "another terminal", and this returns once it is ready.
launch() {
  # In a pipe, or after `&`.
  ((BASHPID == $$)) || exec "$@"
  local ready log
  case " ${*:2} " in
    *" --until-settled "*) "$@"; return ;;
    " run "*) ready='started the controllers' ;;
    " agent "*) ready='this node runs' ;;
    *) "$@"; return ;;
  esac
  log=$(mktemp)
  "$@" 2>"$log" &
  terminals+=($!)
  until grep -q "$ready" "$log"; do
    kill -0 $! || { cat "$log"; return 1; }
    sleep 0.1
  done
}

# Ctrl-C in each of those terminals, the last first. Each program must still be running, and must end well.
stop() {
  while ((${#terminals[@]})); do
    kill "${terminals[-1]}"
    wait "${terminals[-1]}"
    unset 'terminals[-1]'
  done
}

trimtab() { launch "$BUILT/trimtab" "$@"; }
website() { launch "$BUILT/examples/website" "$@"; }

# Runs what cargo would build, since other features or another folder would build the dependencies again.
cargo() {
  case "$*" in
    "xtask new "*) trimtab "${@:2}" ;;
    "run --example website -- "*) website "${@:5}" ;;
    "run --example database -- "*) launch "$BUILT/examples/database" "${@:5}" ;;
    "run -p trimtab --example "*) "$BUILT/examples/$5" ;;
    # The example `greeter` is the program that `new` writes.
    "run -- "*) if [[ -f src/main.rs ]]; then launch "$BUILT/examples/greeter" "${@:3}"; else trimtab "${@:3}"; fi ;;
    *) echo "nothing stands in for \`cargo $*\`" >&2; return 1 ;;
  esac
}

kubectl() {
  # Without a file, kubectl would try a server that this test did not start.
  [[ $* == *--kubeconfig* || -f ${KUBECONFIG:-$HOME/.kube/config} ]] || { echo "there is no kubeconfig" >&2; return 1; }
  case " $* " in
    *" --watch "* | " logs -f "*) timeout --foreground 2 kubectl "$@" || (($? == 124)) ;;
    *) command kubectl "$@" ;;
  esac
}

# A store must accept it. It stays as block.yaml for later steps.
check_manifest() {
  cat >block.yaml
  trimtab run --in-memory --data-dir "$(mktemp -d)" --controllers none --until-settled -f block.yaml
}
