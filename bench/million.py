"""A million reminders due at 09:00 on AWS. This is a model: only the CPU times in it are measured."""

from collections import Counter
from dataclasses import dataclass, replace
from statistics import median

from dev_server import TICK_MS
from lambda_inputs import MAX_EVENT_BYTES
from lambda_rig import WORKER_BATCH, Rig
from lambdas import worker_batches
from options import Options
from processes import Sandbox
from project import core_share, function_setting, parameter_default, rust_constant
from report import at_most, figure, table
from workload import SECOND_MS

REMINDERS = 1_000_000
TARGET_S = 300
AWS_CALL_S = 0.008
RECEIVER_S = 0.050

FIRST_CONCURRENCY = 5
CONCURRENCY_GAINED_PER_S = 300 / 60
NEW_TABLE_WRITES_PER_S = 4_000
WARM_TABLE_WRITES_PER_S = 20_000
SHARD_WRITES_PER_S = 1_000

# Lambda's receive, two reads, the claim, the record, and Lambda's delete, one after another.
CALLS_PER_BATCH = 6
# The claim and the record. The record also takes the row out of the index, which is one write there.
TABLE_WRITES_PER_DELIVERY = 2
# Tickets for 09:00 leave their convoys on the 08:45 tick, after the batching window.
RELAY_HEAD_START_S = TICK_MS // SECOND_MS - function_setting("relay", "MaximumBatchingWindowInSeconds")
INDEX_SHARDS = rust_constant("shared/aws/src/ledger/index.rs", "RESCUE_SHARDS")


@dataclass(frozen=True)
class Stack:
    concurrency: int = parameter_default("WorkerConcurrency")
    table_writes_per_s: int = NEW_TABLE_WRITES_PER_S
    worker_mb: int = function_setting("worker", "MemorySize")

    def batch_seconds(self, cpu_s: float) -> float:
        """Waiting and computing are added, though some of them overlap."""
        return CALLS_PER_BATCH * AWS_CALL_S + RECEIVER_S + WORKER_BATCH * cpu_s / core_share(self.worker_mb)


def relayed_per_second(cpu_s: float) -> float:
    tickets_per_round_trip = 10 * rust_constant("shared/aws/src/queues/sqs.rs", "BATCH_CONCURRENCY")
    ticket_s = cpu_s / core_share(function_setting("relay", "MemorySize")) + AWS_CALL_S / tickets_per_round_trip
    return function_setting("relay", "MaximumConcurrency") / ticket_s


def drain(stack: Stack, worker_cpu_s: float, relayed_per_s: float) -> Counter[str]:
    """Steps through the seconds after 09:00, and counts those in which each limit was the tightest."""
    per_worker = WORKER_BATCH / stack.batch_seconds(worker_cpu_s)
    binding: Counter[str] = Counter()
    delivered = 0.0
    while delivered < REMINDERS:
        elapsed_s = binding.total()
        limits = {
            "`WorkerConcurrency`": stack.concurrency * per_worker,
            "Lambda's ramp": (FIRST_CONCURRENCY + CONCURRENCY_GAINED_PER_S * elapsed_s) * per_worker,
            "the table's writes": stack.table_writes_per_s / TABLE_WRITES_PER_DELIVERY,
            "the index's shards": INDEX_SHARDS * SHARD_WRITES_PER_S,
            "the relay": relayed_per_s * (RELAY_HEAD_START_S + elapsed_s + 1) - delivered,
        }
        tightest = min(limits, key=limits.__getitem__)
        binding[tightest] += 1
        delivered += limits[tightest]
    return binding


def run(options: Options) -> None:
    with Sandbox() as sandbox:
        rig = Rig(sandbox, options)
        convoys = rig.inputs.relay_batch(MAX_EVENT_BYTES // 10, due=True)
        worker_ms = median(rig.worker(worker_batches(options) // 2).cpu_ms_each for _ in range(options.runs))
        relay_ms = median(rig.relay(convoys, due=True).cpu_ms_each for _ in range(options.runs))
    relayed_per_s = relayed_per_second(relay_ms / 1_000)

    warm = Stack(concurrency=1_000, table_writes_per_s=WARM_TABLE_WRITES_PER_S)
    stacks = [Stack(), Stack(100), Stack(1_000), *(replace(warm, concurrency=most) for most in (100, 250, 1_000))]
    rows = []
    for stack in [*stacks, replace(warm, worker_mb=4 * warm.worker_mb)]:
        binding = drain(stack, worker_ms / 1_000, relayed_per_s)
        kind = "new" if stack.table_writes_per_s == NEW_TABLE_WRITES_PER_S else "pre-warmed"
        settings = [f"{stack.concurrency:,}", f"{stack.table_writes_per_s:,} ({kind})", f"{stack.worker_mb} MB"]
        times = [figure(1_000 * stack.batch_seconds(worker_ms / 1_000), "ms"), figure(binding.total() / 60, "min")]
        limits = ", then ".join(f"{limit} ({seconds:,} s)" for limit, seconds in binding.items())
        rows.append([*settings, *times, limits, at_most(binding.total(), TARGET_S)])
    header = ["`WorkerConcurrency`", "Table writes a second", "Worker", "A batch takes", "Done in", "Bound by"]
    note = (
        f"Modelled, not run on AWS. The first row is the template's defaults. Measured here: {figure(worker_ms)} ms of "
        f"CPU for a delivery, and {figure(relay_ms)} ms for a relayed ticket, at which the relays pass on "
        f"{figure(relayed_per_s)} a second."
    )
    table("A million due at 09:00 (modelled)", [*header, f"Within {TARGET_S // 60} min"], rows, note)
