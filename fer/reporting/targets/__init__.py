"""What a report shows for each kind of target. A new target adds a module and a line here."""

from fer.reporting.groups import Group
from fer.reporting.targets import action_units, classes, intervals, numbers
from fer.reporting.targets.base import Presentation

_BY_KIND = {
    "classes": classes.PRESENTATION,
    "action-units": action_units.PRESENTATION,
    "intervals": intervals.PRESENTATION,
    "numbers": numbers.PRESENTATION,
}


def presentation(group: Group) -> Presentation:
    return _BY_KIND[group.target.kind]
