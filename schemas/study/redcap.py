"""REDCap's own columns and event names, in raw and in labelled exports."""

import re

# Normalised column names, raw and labelled.
EVENT_KEYS = ("redcap_event_name", "event name")
INSTANCE_KEYS = ("redcap_repeat_instance", "repeat instance")
# Derived from the event name, if the study uses it and the export lacks it.
ARM_KEY = "redcap_arm"
ARM_PATTERN = r"(?i)(?:_arm_|\s*\(arm )(?P<arm>\d+)(?:[a-z]?|(?::.*)?\))\s*$"


def strip_arm(event: str) -> str:
    """Return an event's name without its suffix `_arm_1` or `(Arm 1: Surgery)`."""
    return re.sub(ARM_PATTERN, "", event)


def list_event_keys(event: str) -> list[str]:
    """List keys that raw and labelled names share: with the arm, if any, and then without."""
    name = re.sub(r"[\s_-]+", "", strip_arm(event).casefold())
    arm = re.search(ARM_PATTERN, event)
    return [f"{name}/{arm['arm']}", name] if arm else [name]
