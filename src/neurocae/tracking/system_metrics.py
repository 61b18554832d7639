"""What a fit takes of its machine, under the names that MLflow's system metrics have.

MLflow's own monitor is a thread that polls the store. These go along with the curves instead.
"""

import sys

import psutil

psutil.cpu_percent()  # Each call measures from the one before.


def system_metrics() -> dict[str, float]:
    values = {
        "cpu_utilization_percentage": psutil.cpu_percent(),
        "process_memory_usage_megabytes": psutil.Process().memory_info().rss / 1e6,
    }
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        values["gpu_0_memory_usage_megabytes"] = torch.cuda.memory_reserved() / 1e6
    return {f"system/{name}": value for name, value in values.items()}
