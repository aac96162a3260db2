"""The same tasks on Ray, which schedules them and retries those whose worker dies."""

import contextlib
import functools
import logging
import os
import pickle
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any
from unittest import mock

from tokenloom.encoding.threads import thread_count
from tokenloom.errors import PackError, TokenloomError
from tokenloom.packing.encoder_pool import EncoderPool
from tokenloom.packing.row_encoder import RowEncoder
from tokenloom.packing.spill import Job, WorkerContext
from tokenloom.packing.workers import Task, Workers
from tokenloom.tokenizer import Tokenizer

# On finding a TPU, Ray would ask a metadata service about it.
LOCAL_NODE = {"include_dashboard": False, "resources": {"TPU": 0}}

_RETRIES = 10
_QUIET_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name it holds on Linux too. Otherwise Ray swaps the loopback address for the one
    # that it finds by aiming a socket at a public name server, and listens there.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}


@contextlib.contextmanager
def without_probes() -> Iterator[None]:
    """Within this, Ray calls no address that it was not given, and a node that starts listens on loopback."""
    _import_ray()
    from ray._private import node, ray_constants

    # Even with the dashboard and usage statistics off, their process would start and ask the metadata
    # services of three clouds where it is. No option stops that. If a name moves, patching fails loudly.
    with (
        mock.patch.object(node.Node, "start_api_server", lambda *_, **__: None),
        mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        mock.patch.dict(os.environ, _QUIET_ENVIRONMENT),
    ):
        yield


@contextlib.contextmanager
def workers(job: Job, tokenizer: Tokenizer, address: str, cores: int | None) -> Iterator[Workers]:
    """Workers on the cluster at `address`. `cores` are those of a local one."""
    with _connected(address, cores) as ray:
        remote = ray.remote(num_cpus=1, max_retries=_RETRIES)(_run)
        # Inside a list it reaches a task as a reference, so that a worker fetches it only once.
        stored = [ray.put(pickle.dumps(tokenizer))]
        under_way: dict[Future[Any], Any] = {}

        def submit(task: Task, *own: Any) -> Future[Any]:
            result: Future[Any] = Future()
            under_way[result] = reference = remote.options(name=task.__name__).remote(task, job, stored, *own)
            reference.future().add_done_callback(functools.partial(resolve, result))
            return result

        def resolve(result: Future[Any], answer: Future[Any]) -> None:
            del under_way[result]
            if error := answer.exception():
                result.set_exception(_own_error(error))
            else:
                result.set_result(answer.result())

        try:
            # More than can run, so that no worker idles and an autoscaler sees demand.
            yield Workers(submit, lambda: 2 * int(ray.cluster_resources().get("CPU", 0)) + 2)
        finally:
            for reference in list(under_way.values()):
                ray.cancel(reference, force=True)


def _import_ray() -> Any:
    try:
        import ray
    except ImportError:
        raise PackError("Ray is not installed: pip install ray.") from None
    return ray


@contextlib.contextmanager
def _connected(address: str, cores: int | None) -> Iterator[Any]:
    """A connection that the caller has made is used, and left open."""
    ray = _import_ray()
    if ray.is_initialized():
        if address == "local":
            raise PackError("Ray is running in this process already. To work on it, pass ray='auto'.")
        yield ray
        return
    node = {**LOCAL_NODE, "num_cpus": thread_count(cores), "_node_ip_address": "127.0.0.1"}
    # Ray looks for its own address not only at the start, but whenever it has no node at hand.
    with without_probes():
        try:
            ray.init(
                address,
                logging_level=logging.ERROR,
                log_to_driver=False,
                **node if address == "local" else {},
            )
        except Exception as error:  # Ray raises that very class when a node does not come up.
            raise PackError(f"Cannot use Ray at {address!r}: {error}") from None
        try:
            yield ray
        finally:
            ray.shutdown()


def _own_error(error: BaseException) -> BaseException:
    cause = getattr(error, "cause", None)
    if isinstance(cause, TokenloomError | OSError):
        return cause
    return PackError(f"A Ray task failed for good. The same command resumes. {error}")


_last_encoder: tuple[object, RowEncoder] | None = None


def _run(task: Task, job: Job, stored: list[Any], *own: Any) -> Any:
    global _last_encoder
    if not job.folder.scratch.is_dir():
        way_on = "Put the output on shared storage."
        raise PackError("a Ray worker does not see it.", hint=way_on).at(str(job.folder.path))
    if _last_encoder is None or _last_encoder[0] != stored[0].binary():
        tokenizer = pickle.loads(_import_ray().get(stored[0]))  # What `workers` stored, not a user's file.
        _last_encoder = stored[0].binary(), RowEncoder(tokenizer, job.options)
    with contextlib.closing(EncoderPool(_last_encoder[1], 1)) as pool:
        return task(job, WorkerContext(pool, 1, lambda _: None), *own)
