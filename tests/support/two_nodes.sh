#!/usr/bin/env bash
# Runs a command on two nodes, two ranks on each: two_nodes.sh MPIRUN COMMAND...
# The nodes are network namespaces with their own host names, joined by veth and cut off from everything else.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

if [ -n "${TWO_NODES_AS_SSH:-}" ]; then
  shift # the host's name
  exec ip netns exec node-b unshare --uts sh -c "hostname node-b; $*"
fi

case $1 in
  --inside)
    mpirun=$2
    shift 2
    hostname node-a
    mount -t tmpfs run /run
    mount -t sysfs sysfs /sys # where UCX looks for this node's network devices
    printf '127.0.0.1 localhost\n10.0.0.1 node-a\n10.0.0.2 node-b\n' >/run/hosts
    mount --bind /run/hosts /etc/hosts
    ip netns add node-b
    ip link add wire type veth peer name wire netns node-b
    ip address add 10.0.0.1/24 dev wire
    ip -n node-b address add 10.0.0.2/24 dev wire
    for link in lo wire; do ip link set "$link" up; done
    for link in lo wire; do ip -n node-b link set "$link" up; done
    until ip link show wire | grep -q "state UP" && ip -n node-b link show wire | grep -q "state UP"; do sleep 0.1; done
    # Each MPI starts its helper on the other node by the program that it takes for ssh: Open MPI 4 and 5, and MPICH.
    export TWO_NODES_AS_SSH=1 OMPI_MCA_plm_rsh_agent=$0 PRTE_MCA_plm_ssh_agent=$0 HYDRA_LAUNCHER=rsh HYDRA_LAUNCHER_EXEC=$0
    export UCX_TLS=tcp,self UCX_NET_DEVICES=wire # MPICH would otherwise find that the nodes share their memory
    "$mpirun" -np 4 --host node-a:2,node-b:2 "$@"
    awk '/wire/ { print "bytes over the wire:", $2 }' /proc/net/dev
    ;;
  *) exec unshare --net --uts --mount "$0" --inside "$@" ;;
esac
