"""The built-in tasks, learners, guards and advisors, registered as any outside plugin is."""

from pathlib import Path

from wakegrid.controller.hookspecs import Register, hookimpl


@hookimpl
def register_tasks(register: Register) -> None:
    register("wake_steering", f"{__name__}.tasks.wake_steering.task:WakeSteering")


@hookimpl
def register_learners(register: Register) -> None:
    register("hold", f"{__name__}.learners.baselines:Hold")
    register("lql", f"{__name__}.learners.q_learning:LocalQ")
    register("mql", f"{__name__}.learners.q_learning:MultiScaleQ")
    register("network_mql", f"{__name__}.learners.q_learning:NetworkMultiScaleQ")


@hookimpl
def register_guards(register: Register) -> None:
    register("readings", f"{__name__}.guards.readings:Readings")
    register("turbine_status", f"{__name__}.guards.turbine_status:TurbineStatus")
    register("yaw_duty", f"{__name__}.guards.yaw_duty:YawDuty")


@hookimpl
def register_starters(register: Register) -> None:
    register("wind", Path(__file__).parent / "starters" / "wind")
