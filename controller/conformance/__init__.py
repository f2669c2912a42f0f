"""One call per protocol, to check a plugin. Each raises one error with every broken promise.

A call takes the class, or a registered kind; its options, as in a site file; and `site`, a site
file to try it in. Without one, the starter sites are tried in turn.
"""

from wakegrid.controller.conformance.advisor_and_observer import check_advisor, check_observer
from wakegrid.controller.conformance.guard import check_guard
from wakegrid.controller.conformance.learner import check_learner
from wakegrid.controller.conformance.plant import check_plant
from wakegrid.controller.conformance.problems import ConformanceError
from wakegrid.controller.conformance.register_map import check_map
from wakegrid.controller.conformance.task import check_task

__all__ = [
    "ConformanceError",
    "check_advisor",
    "check_guard",
    "check_learner",
    "check_map",
    "check_observer",
    "check_plant",
    "check_task",
]
