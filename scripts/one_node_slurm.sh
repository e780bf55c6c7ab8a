#!/bin/sh
# Start a private one-node Slurm, run a command against it, and stop it again.
#
#     sudo apt-get install slurm-wlm
#     sudo scripts/one_node_slurm.sh COMMAND...
#
# It keeps its config, key and state in a temporary folder, so a cluster that is already set up on
# this machine is left alone. Jobs in the partition "urgent" pre-empt those in "main".
set -eu

[ $# -gt 0 ] || { echo "Usage: $0 COMMAND..." >&2; exit 2; }
[ "$(id -u)" = 0 ] || { echo "slurmd starts jobs only as root. Run this with sudo." >&2; exit 2; }
PATH=$PATH:/usr/sbin
for program in munged mungekey slurmctld slurmd sbatch; do
    command -v $program >/dev/null ||
        { echo "There is no $program. Run: apt-get install slurm-wlm" >&2; exit 2; }
done

home=$(mktemp -d)
chmod 755 "$home" # munged refuses a socket that others cannot reach.
port=${SLURM_TEST_PORT:-16817}
export SLURM_CONF="$home/slurm.conf"
cat >"$SLURM_CONF" <<END
ClusterName=dqn
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmctldPort=$port
SlurmdPort=$((port + 1))
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
# A requeued job waits until its credential has expired, which is two minutes by default.
AuthInfo=socket=$home/munge.socket,cred_expire=5
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd.pid
# These need no control groups, so they work in a container.
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=2,batch_sched_delay=1
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName=node NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 CPUs=2
PartitionName=main Nodes=node Default=YES PriorityTier=1
PartitionName=urgent Nodes=node PriorityTier=2
END

daemons=
stop() {
    if [ -n "${ready:-}" ]; then
        scancel --me || true
        for _ in $(seq 40); do [ -n "$(squeue --noheader)" ] && sleep 1 || break; done
    fi
    for pid in $daemons; do kill "$pid" 2>/dev/null && wait "$pid" || true; done
    rm -rf "$home"
}
trap stop EXIT
trap 'exit 130' INT TERM

start() {
    # In a session of its own, a daemon outlives Ctrl-C for long enough to cancel the jobs.
    setsid "$@" >"$home/$1.log" 2>&1 &
    daemons="$! $daemons"
}

await() {
    for _ in $(seq 30); do "$@" && return || sleep 1; done
    tail "$home"/*.log >&2
    echo "Slurm did not start. If port $port is taken, set SLURM_TEST_PORT." >&2
    exit 1
}

is_idle() { [ "$(sinfo --noheader --partition=main --format=%t 2>/dev/null)" = idle ]; }

mkdir "$home/state" "$home/spool"
mungekey --create --keyfile="$home/munge.key"
start munged --foreground --key-file="$home/munge.key" --socket="$home/munge.socket" \
    --pid-file="$home/munged.pid" --seed-file="$home/munge.seed"
await test -S "$home/munge.socket"
start slurmctld -D
start slurmd -D -N node
await is_idle
ready=yes

DQN_TEST_SLURM=1 "$@"
