"""The built-in tasks, learners, guards and advisors, registered as any outside plugin is."""

from pathlib import Path

from wakegrid.controller.api.hookspecs import Register, hookimpl


@hookimpl
def register_tasks(register: Register) -> None:
    register("voltage_control", f"{__name__}.voltage.task.voltage_control:VoltageControl")
    register("wake_steering", f"{__name__}.wind.task.wake_steering:WakeSteering")


@hookimpl
def register_learners(register: Register) -> None:
    register("hold", f"{__name__}.learners.hold:Hold")
    register("integrator", f"{__name__}.voltage.learners.baselines:Integrator")
    register("volt_var", f"{__name__}.voltage.learners.baselines:VoltVar")
    register(
        "feedback_optimisation",
        f"{__name__}.voltage.learners.feedback_optimisation:FeedbackOptimisation",
    )
    register(
        "scalable_actor_critic", f"{__name__}.learners.actor_critic.learner:ScalableActorCritic"
    )
    register("lookup_table", f"{__name__}.wind.learners.lookup:LookupTable")
    register("adaptive_table", f"{__name__}.wind.learners.adaptive:AdaptiveTable")
    register("lql", f"{__name__}.learners.q_learning:LocalQ")
    register("mql", f"{__name__}.learners.q_learning:MultiScaleQ")
    register("network_mql", f"{__name__}.learners.q_learning:NetworkMultiScaleQ")


@hookimpl
def register_guards(register: Register) -> None:
    register("readings", f"{__name__}.guards.readings:Readings")
    register("turbine_status", f"{__name__}.wind.guards.turbine_status:TurbineStatus")
    register("wind_sensors", f"{__name__}.wind.guards.wind_sensors:WindSensors")
    register("generator_status", f"{__name__}.voltage.guards.generator_status:GeneratorStatus")
    register("voltage", f"{__name__}.voltage.guards.electrical:Voltage")
    register("hunting", f"{__name__}.voltage.guards.hunting:Hunting")
    register("rating", f"{__name__}.voltage.guards.electrical:Rating")
    register("yaw_duty", f"{__name__}.wind.guards.yaw_duty:YawDuty")


@hookimpl
def register_advisors(register: Register) -> None:
    register("toggle", f"{__name__}.wind.toggle.advisor:Toggle")
    register("twin", f"{__name__}.wind.twin.advisor:TwinAdvisor")


@hookimpl
def register_starters(register: Register) -> None:
    register("wind", Path(__file__).parent / "wind" / "starter")
    register("microgrid", Path(__file__).parent / "voltage" / "starter")
