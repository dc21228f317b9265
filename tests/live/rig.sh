# shellcheck shell=bash
# The cluster. The server has a node of its own, which gets no fault, and the control plane stands
# in for a laptop. Paths and addresses here are those inside the rig.

CONTROL=control-plane
NODES=(node1 node2 node3 node4)
SERVER_NODE=node4
OPT=/opt/fleetdiag

export KUBE_RIG_HOME=${LIVE_CLUSTER_HOME:-${TMPDIR:-/tmp}/fleetdiag-live-cluster}

# The cluster's processes must not inherit the lock.
rig() { "$RIG" "$@" 9<&-; }
kubectl() { rig kubectl "$@"; }
helm() { rig helm "$@"; }
fleetdiag() { rig exec "$CONTROL" "$OPT/fleetdiag" "$@"; }

rig_claim() {
  rig install
  exec 9<"$KUBE_RIG_HOME"
  flock --nonblock 9 || bad_usage "another run uses $KUBE_RIG_HOME: wait, or set LIVE_CLUSTER_HOME"
  (($(df --output=pcent "$KUBE_RIG_HOME" | tr -dc 0-9) <= 90)) ||
    bad_usage "the disk of $KUBE_RIG_HOME is over 90% full, and every node would report that as its own"
}

cluster_up() {
  rig down # what an earlier case or a killed run left
  rig up "${#NODES[@]}"
  rig copy "$BIN/fleetdiag" "$CONTROL" "$OPT/fleetdiag"
  rig exec "$SERVER_NODE" mkdir /var/lib/volume
  kubectl create -f "$HERE/live/volume.yaml" >/dev/null
  kubectl taint node "$SERVER_NODE" dedicated=server:NoSchedule >/dev/null
}

# start BOX NAME COMMAND...: runs COMMAND in the background, until `stop BOX NAME`.
start() {
  # shellcheck disable=SC2016  # expanded inside the box
  rig exec "$1" setsid --fork bash -c 'mkdir -p "${0%/*}"; echo $$ >"$0.pid"; exec "$@" &>>"$0.log"' \
    "$OPT/$2" "${@:3}" </dev/null &>/dev/null
}

stop() { rig exec "$1" kill "$(rig exec "$1" cat "$OPT/$2.pid")"; }

# containers NAME: prints "NODE ID" for each of fleetdiag's running containers called NAME.
containers() {
  kubectl get pods --all-namespaces --selector 'app.kubernetes.io/name in (fleetdiag-agent, fleetdiag-server)' -o json |
    jq -r --arg name "$1" '.items[] | .spec.nodeName as $node | .status.containerStatuses[]?
      | select(.name == $name and .state.running) | "\($node) \(.containerID | ltrimstr("containerd://"))"'
}

# container_signal NODE ID SIGNAL
container_signal() { rig exec "$1" ctr --namespace k8s.io tasks kill --signal "$3" "$2"; }

# container_proc NODE ID: prints its process's folder on NODE.
container_proc() { rig exec "$1" ctr --namespace k8s.io tasks list | awk -v id="$2" '$1 == id { print "/proc/" $2 }'; }

# What a person needs to see why a check failed.
fleet_describe() {
  local id node
  show fleetdiag incidents --all
  echo "Ids and ends before this case: $EARLIER; new since: $(case_incidents | jq -c 'map([.id, .ended])')"
  for id in $(case_incidents | jq -r '.[].id'); do show fleetdiag incident "$id" -o wide; done
  show fleetdiag nodes -o wide
  show fleetdiag net
  show kubectl get nodes,pods --all-namespaces -o wide
  show kubectl get events --all-namespaces --field-selector type=Warning
  # From the files, since a kubelet may be down.
  for node in "${NODES[@]}"; do show rig exec "$node" bash -c 'tail -n 12 /var/log/pods/fleetdiag*/*/*.log'; done
}
