"""Checks on the annotated onset, apex and offset of an event."""

from fer.core.samples import Problem


def usable_apex(
    sample: str, onset: int | None, apex: int | None, offset: int | None, problems: list[Problem]
) -> int | None:
    """Return the apex, or None if it can't be the peak, so that it is estimated from the frames."""
    if apex is None:
        return None
    if onset is not None and apex <= onset:
        fault = f"is not after the onset {onset}"
    elif offset is not None and apex > offset:
        fault = f"is after the offset {offset}"
    else:
        return apex
    problems.append(Problem("corrected", f"the apex {apex} {fault}, so it is estimated", sample))
    return None
