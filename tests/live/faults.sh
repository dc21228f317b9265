# shellcheck shell=bash
# The rig's own faults, which it names as the catalogue names their causes.

declare -A EFFECTS=(
  [cni.config-missing]='node.not-ready pod.sandbox-failed'
  [cni.config-invalid]='node.not-ready pod.sandbox-failed'
  [cni.binary-missing]=pod.sandbox-failed
  [cni.ip-exhausted]=pod.sandbox-failed
  [runtime.down]=node.not-ready
  [kubelet.down]=node.not-ready
)

# A node sees these for itself, so they must be found sooner. The short form shares its machine with a build.
seconds_allowed() {
  local soon=30
  if $FULL; then soon=15; fi
  case $1 in
    cni.* | ovs.* | runtime.down | kubelet.down | net.link-flapping | net.forwarding-disabled | node.disk-full) echo "$soon" ;;
    *) echo 60 ;;
  esac
}

# see_through FAULT NODE LABEL: follows an open incident to its end.
see_through() {
  local effects
  read -ra effects <<<"${EFFECTS[$1]:-}"
  expect_spread "${effects[@]}"
  # Other nodes' pods suffer from a fault in the network.
  if [[ $1 == net.* ]]; then show fleetdiag net >&2; else expect_no_other_node; fi
  show fleetdiag incident "$INCIDENT" >&2
  rig heal "$1" "$2"
  expect_resolved "$3"
}

# case_fault FAULT NODE
case_fault() {
  rig fault "$1" "$2"
  expect_open "$1" "$2" "$(seconds_allowed "$1")"
  see_through "$1" "$2" "$1"
}

# case_late FAULT NODE: the agents come to a cluster that is already broken.
case_late() {
  server_install
  begin_case
  rig fault "$1" "$2"
  agents_install
  expect_open "$1" "$2" 60
  see_through "$1" "$2" "$1, before the install"
}

# case_drain NODE: the root is on the node that cannot pull the replacement's image.
case_drain() {
  rig fault drain.pdb-blocked "$1"
  local began=$SECONDS
  within 60 "the evicted pod has a replacement" quietly replacement_node "$1"
  expect_open image.registry-unreachable "$(replacement_node "$1")" 60 "$began"
  expect_spread drain.pdb-blocked
  show fleetdiag incident "$INCIDENT" >&2
  rig heal drain.pdb-blocked "$1"
  expect_resolved "drain.pdb-blocked on $1"
}

replacement_node() {
  kubectl --namespace shop get pods -o json |
    jq --exit-status --raw-output --arg drained "$1" 'first(.items[].spec.nodeName | values | select(. != $drained))'
}

# case_restricted NODE: an agent with no socket says what it cannot see, and finds a fault from the rest.
case_restricted() {
  local node id sockets
  agents_upgrade --set node.mode=restricted
  agents_wait
  within 30 "every node lists its blind spots" are_blind_to runtime.status cni.config disk.mount ovs.socket
  show fleetdiag nodes -o wide >&2
  read -r node id < <(containers agent)
  sockets=$(rig exec "$node" find "$(container_proc "$node" "$id")/root/" \( -name proc -o -name sys \) -prune -o -type s -print)
  [[ -z $sockets ]] || fail "a restricted agent has $sockets"
  throughout 25 "blind spots are no incident" all_is_well

  rig fault cni.config-missing "$1"
  expect_open cni.config-missing "$1" 60
  see_through cni.config-missing "$1" "cni.config-missing, restricted"

  agents_upgrade --set node.mode=standard
  agents_wait
  within 45 "the blind spots are gone" sees_everything
}

are_blind_to() {
  # shellcheck disable=SC2016  # $ARGS is jq's
  fleetdiag nodes -o json | holds 'all(.nodes[]; $ARGS.positional - [.blind_spots[].source] == [])' --args "$@"
}
