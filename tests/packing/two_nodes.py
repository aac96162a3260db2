"""Packs a corpus on a head and a worker node, and kills the worker in the middle of a unit."""

import contextlib
import json
import sys
import time
from pathlib import Path

import ray
from msgspec.structs import replace
from ray.cluster_utils import Cluster

import tokenloom
from tokenloom.packing import ray_workers, scheduler, spill, units

corpus, folder = sys.argv[1], Path(sys.argv[2])
stuck = folder / "stuck"


def encode_unit(job, context, number, unit):
    """The worker hangs in its first unit after unit 0, and the head waits for that."""
    node = ray.get_runtime_context().get_node_id()
    with (folder / "attempts").open("a") as attempts:
        print(number, node, file=attempts)

    def on_read(_):
        if number and node == report["worker"]:
            (folder / "stuck.new").write_text(str(number))
            (folder / "stuck.new").rename(stuck)
            time.sleep(300)
        while number and not stuck.exists():
            time.sleep(0.02)

    return spill.encode_unit(job, replace(context, on_read=on_read), number, unit)


def add_node(**options):
    return nodes.add_node(**ray_workers.LOCAL_NODE, no_monitor=True, include_log_monitor=False, **options)


def kill_the_worker(*_):
    if stuck.exists() and worker in nodes.worker_nodes:
        nodes.remove_node(worker, allow_graceful=False)


with ray_workers.without_probes(), contextlib.ExitStack() as stack:
    nodes = Cluster()
    stack.callback(nodes.shutdown)
    checks = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}
    head = add_node(_system_config=checks)
    worker = add_node()
    report = {"head": head.node_id, "worker": worker.node_id}
    report["addresses"] = [head.node_ip_address, worker.node_ip_address]
    units._SMALLEST_UNIT, scheduler.encode_unit = 2000, encode_unit
    options = {"format": "megatron", "shard_size": 3000, "validation": 0.1, "ray": nodes.address}
    tokenloom.pack("example", corpus, output=folder / "on-ray", progress=kill_the_worker, **options)
    scheduler.encode_unit = spill.encode_unit
    (folder / "bad.jsonl").write_text('{"text": "a"}\n{\n')
    try:
        tokenloom.pack("example", folder / "bad.jsonl", output=folder / "stopped", **options)
    except tokenloom.PackError as error:
        report["error"] = str(error)
print(json.dumps(report))
