"""How much memory a worker can hope for."""

import ray


def largest_node_memory() -> int | None:
    """In bytes, as Ray counts it, which heeds a container's limit. None if no node says."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]] if ray.is_initialized() else []
    return (
        int(max((one.get("memory", 0) + one.get("object_store_memory", 0) for one in nodes), default=0))
        or None
    )
