# shellcheck shell=bash
# The steps of docs/replicas.md: the one server becomes three, while agents report.

STORES_ADDRESS=10.77.0.1

# Runs PostgreSQL and SeaweedFS on the control plane, and gives the chart its two Secrets.
stores_start() {
  local tool prefix prefixes path=''
  prefixes=$(for tool in initdb weed; do dirname "$(dirname "$(realpath "$(command -v "$tool")")")"; done | uniq)
  for prefix in $prefixes; do
    # The rig sees only /usr of this machine.
    [[ $prefix == /usr* ]] || tar -cP "$prefix" | rig exec "$CONTROL" tar -xP
    path+=$prefix/bin:
  done
  rig exec "$CONTROL" sh -c 'echo nobody:x:65534:65534::/:/bin/false >>/etc/passwd'
  rig copy "$HERE/services" "$CONTROL" "$OPT/services"
  # shellcheck disable=SC2016  # expanded inside the box
  start "$CONTROL" stores env "PATH=$path/usr/sbin:/usr/bin" "$OPT/services" at "$STORES_ADDRESS" bash -c '
    psql -q "postgres://fleet@$1/postgres" -c "CREATE DATABASE fleet"
    cp "$PGSSLROOTCERT" "$0/ca.crt" && env | grep -E "^(AWS_|PGPASSWORD)" >"$0/stores.env" && sleep infinity' \
    "$OPT" "$STORES_ADDRESS"
  within 90 "the stores run" rig exec "$CONTROL" test -s "$OPT/stores.env"
  rig exec "$CONTROL" cat "$OPT/stores.env" >"$WORK/stores.env"
  server_kubectl create secret generic stores --from-env-file "$WORK/stores.env" >/dev/null
  server_kubectl create secret generic postgres-ca --from-literal "ca.crt=$(rig exec "$CONTROL" cat "$OPT/ca.crt")" >/dev/null
}

case_replicas() {
  hash initdb weed || fail "this needs what tests/services --help lists"
  stores_start
  feed_start
  server_upgrade --values "$HERE/live/replicated-values.yaml" --set replicated.migrateFromClaim=data-fleetdiag-server-0
  server_kubectl wait job --for=condition=complete --timeout=180s -l app.kubernetes.io/component=migration >/dev/null
  show server_kubectl logs -l app.kubernetes.io/component=migration --tail 2 >&2
  server_upgrade --set replicated.migrateFromClaim=
  server_kubectl rollout status deployment/fleetdiag-server --timeout=180s >/dev/null
  [[ -z $(violators fleetdiag-server) ]] || fail "a replica is not restricted: $(violators fleetdiag-server)"
  within 60 "the same context works, and every node is healthy" nodes_are_healthy

  server_kubectl rollout restart deployment/fleetdiag-server >/dev/null
  server_kubectl rollout status deployment/fleetdiag-server --timeout=180s >/dev/null
  feed_check

  # No other case stops this node's runtime, so there is no incident to reopen.
  rig fault runtime.down node1
  expect_open runtime.down node1 60
  see_through runtime.down node1 "runtime.down, with three replicas"
}
