"""The built-in tasks, learners, guards and advisors, registered as any outside plugin is."""

from pathlib import Path

from wakegrid.controller.hookspecs import Register, hookimpl


@hookimpl
def register_tasks(register: Register) -> None:
    register("voltage_control", f"{__name__}.tasks.voltage_control.task:VoltageControl")
    register("wake_steering", f"{__name__}.tasks.wake_steering.task:WakeSteering")


@hookimpl
def register_learners(register: Register) -> None:
    register("hold", f"{__name__}.learners.baselines:Hold")
    register("integrator", f"{__name__}.learners.voltage_baselines:Integrator")
    register("volt_var", f"{__name__}.learners.voltage_baselines:VoltVar")
    register(
        "scalable_actor_critic", f"{__name__}.learners.actor_critic.learner:ScalableActorCritic"
    )
    register("lookup_table", f"{__name__}.learners.tables.lookup:LookupTable")
    register("adaptive_table", f"{__name__}.learners.tables.adaptive:AdaptiveTable")
    register("lql", f"{__name__}.learners.q_learning:LocalQ")
    register("mql", f"{__name__}.learners.q_learning:MultiScaleQ")
    register("network_mql", f"{__name__}.learners.q_learning:NetworkMultiScaleQ")


@hookimpl
def register_guards(register: Register) -> None:
    register("readings", f"{__name__}.guards.readings:Readings")
    register("turbine_status", f"{__name__}.guards.turbine_status:TurbineStatus")
    register("wind_sensors", f"{__name__}.guards.wind_sensors:WindSensors")
    register("generator_status", f"{__name__}.guards.generator_status:GeneratorStatus")
    register("voltage", f"{__name__}.guards.electrical:Voltage")
    register("rating", f"{__name__}.guards.electrical:Rating")
    register("yaw_duty", f"{__name__}.guards.yaw_duty:YawDuty")


@hookimpl
def register_advisors(register: Register) -> None:
    register("toggle", f"{__name__}.advisors.toggle:Toggle")
    register("twin", f"{__name__}.advisors.twin.advisor:TwinAdvisor")


@hookimpl
def register_starters(register: Register) -> None:
    for name in ("wind", "microgrid"):
        register(name, Path(__file__).parent / "starters" / name)
